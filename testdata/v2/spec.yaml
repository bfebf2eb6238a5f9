{
  "version": 1,
  "features": {
    "age": {"kind": "int64", "required": true, "length": 1, "min": 0, "max": 39},
    "town": {"kind": "bytes", "required": true, "length": 1},
    "weights": {"kind": "float", "required": true, "length": 2, "min": 0.0, "max": 9.75}
  }
}
