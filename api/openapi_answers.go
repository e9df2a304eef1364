package api

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// schemaOf gives the JSON Schema of what encoding/json writes for a value's type.
func schemaOf(value any) object {
	if value == nil {
		return object{}
	}
	return typeSchema(reflect.TypeOf(value), nil)
}

func typed(name string) object { return object{"type": name} }

func orNull(schema object) object {
	if name, plain := schema["type"].(string); plain {
		schema["type"] = []string{name, "null"}
	}
	return schema
}

func typeSchema(t reflect.Type, within []reflect.Type) object {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return orNull(typeSchema(t.Elem(), within))
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case kind == reflect.Interface || t.Implements(reflect.TypeFor[json.Marshaler]()) || slices.Contains(within, t):
		return object{}
	case kind == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return typed("string")
	case kind == reflect.Bool:
		return typed("boolean")
	case kind == reflect.Float32 || kind == reflect.Float64:
		return typed("number")
	case kind == reflect.Slice || kind == reflect.Array:
		return orNull(listOf(typeSchema(t.Elem(), within)))
	case kind == reflect.Map:
		return orNull(mapOf(typeSchema(t.Elem(), within)))
	case kind == reflect.Struct:
		return structSchema(t, append(within, t))
	}
	return typed("integer")
}

func structSchema(t reflect.Type, within []reflect.Type) object {
	properties, required := object{}, []string{}
	fields := reflect.VisibleFields(t)
	for _, field := range fields {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
			continue
		}
		name = cmp.Or(name, field.Name)
		properties[name] = typeSchema(field.Type, within)
		promotedByPointer := len(field.Index) > 1 && t.Field(field.Index[0]).Type.Kind() == reflect.Pointer
		if !strings.Contains(options, "omit") && !promotedByPointer && !slices.Contains(required, name) {
			required = append(required, name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}
