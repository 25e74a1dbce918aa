package dotnetjson

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errFraction = errors.New("it is not a whole number")
	errRange    = errors.New("it is out of range")
	errNoNumber = errors.New("it is not a number")
)

// wholeNumber rewrites a JSON number, such as 20.0 or 1E3, as plain digits.
// It works on the text: a float64 would round, and 1E999999999 would fill a big.Int.
func wholeNumber(number string) (string, error) {
	const mostDigits = 20 // of a uint64
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0", nil
	}
	power, _ := strconv.ParseInt(exponent, 10, 48) // 0 if there is none, and the nearest bound if it is huge
	zeros := power - int64(len(fraction)) + int64(len(padded)-len(digits))
	switch {
	case zeros < 0:
		return "", errFraction
	case zeros+int64(len(digits)) > mostDigits:
		return "", errRange
	}
	return strings.TrimSuffix(mantissa, unsigned) + digits + strings.Repeat("0", int(zeros)), nil
}

func setInteger(v reflect.Value, number string) error {
	digits, err := wholeNumber(number)
	if err != nil {
		return err
	}
	if v.CanInt() {
		n, err := strconv.ParseInt(digits, 10, v.Type().Bits())
		if err != nil {
			return errRange
		}
		v.SetInt(n)
		return nil
	}
	n, err := strconv.ParseUint(digits, 10, v.Type().Bits())
	if err != nil {
		return errRange
	}
	v.SetUint(n)
	return nil
}

// setFloat reads "NaN", "Infinity" and "-Infinity", and the numbers of a field tagged ",string".
func setFloat(v reflect.Value, text string) error {
	f, err := strconv.ParseFloat(text, v.Type().Bits())
	if err != nil {
		return errNoNumber
	}
	v.SetFloat(f)
	return nil
}

func parseNumber(text string) (json.Number, error) {
	if v := jsontext.Value(text); v.Kind() != '0' || !v.IsValid() {
		return "", errNoNumber
	}
	return json.Number(strings.TrimSpace(text)), nil
}

// parseUntyped gives a float64, as encoding/json does, unless that could round an integer.
func parseUntyped(number string) (any, error) {
	const exactBelow = 1 << 53
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return nil, errRange
	}
	if _, err := wholeNumber(number); err == nil && max(f, -f) >= exactBelow {
		return json.Number(number), nil
	}
	return f, nil
}
