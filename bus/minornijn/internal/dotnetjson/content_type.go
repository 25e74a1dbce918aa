package dotnetjson

// ContentType makes Codec the one that reads all JSON, with nijn's checks on that.
func (Codec) ContentType() string { return "application/json" }
