package outbox

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
)

// field is a header of any type, or an item of a list, as it is stored.
type field struct {
	Name  []byte  `json:"name,omitempty"`
	Type  string  `json:"type"`
	Int   int64   `json:"int,omitempty"` // also the bits of a float, and a time's Unix seconds
	Scale uint8   `json:"scale,omitempty"`
	Bytes []byte  `json:"bytes,omitempty"`
	Items []field `json:"items,omitempty"`
}

// fieldOf takes any value that [bus.Headers] can hold.
func fieldOf(name string, value any) field {
	f := field{Name: []byte(name)}
	switch v := value.(type) {
	case nil:
		f.Type = "nil"
	case bool:
		f.Type = strconv.FormatBool(v)
	case string:
		f.Type, f.Bytes = "string", []byte(v)
	case []byte:
		f.Type, f.Bytes = "bytes", v
	case float32:
		f.Type, f.Int = "float32", int64(math.Float32bits(v))
	case float64:
		f.Type, f.Int = "float64", int64(math.Float64bits(v))
	case time.Time:
		f.Type, f.Int = "time", v.Unix()
	case bus.Decimal:
		f.Type, f.Int, f.Scale = "decimal", int64(v.Value), v.Scale
	case []any:
		f.Type = "list"
		for _, item := range v {
			f.Items = append(f.Items, fieldOf("", item))
		}
	case bus.Headers:
		f.Type = "table"
		for name, item := range v {
			f.Items = append(f.Items, fieldOf(name, item))
		}
	default:
		f.Type = fmt.Sprintf("%T", v)
		f.Int, _ = bus.Headers{name: v}.Int(name)
	}
	return f
}

func readFields(to bus.Headers, fields []field) (err error) {
	for i := 0; i < len(fields) && err == nil; i++ {
		to[string(fields[i].Name)], err = fields[i].value()
	}
	return err
}

func (f *field) value() (_ any, err error) {
	switch f.Type {
	case "nil":
		return nil, nil
	case "true", "false":
		return f.Type == "true", nil
	case "string":
		return string(f.Bytes), nil
	case "bytes":
		return f.Bytes, nil
	case "float32":
		return math.Float32frombits(uint32(f.Int)), nil
	case "float64":
		return math.Float64frombits(uint64(f.Int)), nil
	case "time":
		return time.Unix(f.Int, 0), nil
	case "decimal":
		return bus.Decimal{Scale: f.Scale, Value: int32(f.Int)}, nil
	case "list":
		list := make([]any, len(f.Items))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = f.Items[i].value()
		}
		return list, err
	case "table":
		table := bus.Headers{}
		return table, readFields(table, f.Items)
	case "int", "int64":
		return f.Int, nil
	case "int32":
		return int32(f.Int), nil
	case "int16":
		return int16(f.Int), nil
	case "int8":
		return int8(f.Int), nil
	case "uint32":
		return uint32(f.Int), nil
	case "uint16":
		return uint16(f.Int), nil
	case "uint8":
		return uint8(f.Int), nil
	}
	return nil, fmt.Errorf("the row has a header of the unknown type %q; upgrade nijn", f.Type)
}
