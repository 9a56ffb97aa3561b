package main

import (
	"reflect"
	"strings"
)

// The oracle asks Go what it writes before and after a change, and applies the difference to the stored object. It
// knows nothing of tag options.

// byValue is a field that is a struct by value. That exists in memory also where omitzero leaves it out.
type byValue struct {
	zero interface{}
	// If it is behind an embedded pointer, it exists only where one of these keys is stored.
	companions []string
}

var structs = map[string]byValue{}

func noteStructs(of reflect.Type, companions []string) {
	switch of.Kind() {
	case reflect.Ptr, reflect.Slice, reflect.Map:
		noteStructs(of.Elem(), companions)
	case reflect.Struct:
		for n := 0; n < of.NumField(); n++ {
			field := of.Field(n)
			switch {
			case field.Anonymous && field.Type.Kind() == reflect.Ptr:
				noteStructs(field.Type, keysOf(field.Type))
			case field.Anonymous:
				noteStructs(field.Type, companions)
			case field.Type.Kind() == reflect.Struct:
				zero := withoutNulls(parse(encode(reflect.Zero(field.Type).Interface())))
				structs[strings.ToLower(field.Name)] = byValue{zero, companions}
				fallthrough
			default:
				noteStructs(field.Type, nil)
			}
		}
	}
}

// keysOf lists the keys that are decoded into an embedded struct.
func keysOf(of reflect.Type) (keys []string) {
	if of.Kind() == reflect.Ptr {
		of = of.Elem()
	}
	for n := 0; n < of.NumField(); n++ {
		switch field, tag := of.Field(n), of.Field(n).Tag.Get("json"); {
		case field.Anonymous:
			keys = append(keys, keysOf(field.Type)...)
		case tag == "" && field.PkgPath == "":
			keys = append(keys, field.Name)
		case field.Name != "Hidden":
			keys = append(keys, strings.Split(tag, ",")[0])
		}
	}
	return keys
}

// unwritten is what a field held before the change, where Go wrote nothing for it.
func unwritten(key string, stored tree, sent interface{}) interface{} {
	field := structs[key]
	exists := field.companions == nil
	for _, companion := range field.companions {
		exists = exists || stored[companion] != nil
	}
	// Only a field that JSON does not show can have made such a struct appear.
	isNew := stored[key] == nil && reflect.DeepEqual(field.zero, sent)
	if !exists || isNew {
		return nil
	}
	return field.zero
}

// decided is what a write decides.
func decided(object tree) tree {
	return tree{"spec": object["spec"], "finalizers": object["metadata"].(tree)["finalizers"]}
}

func content(object tree) interface{} { return withoutNulls(decided(object)) }

// withoutNulls prunes as the server does where there is a schema.
func withoutNulls(value interface{}) interface{} {
	switch value := value.(type) {
	case tree:
		pruned := tree{}
		for key, inner := range value {
			if inner != nil {
				pruned[key] = withoutNulls(inner)
			}
		}
		return pruned
	case []interface{}:
		pruned := []interface{}{}
		for _, inner := range value {
			pruned = append(pruned, withoutNulls(inner))
		}
		return pruned
	}
	return value
}

// apply makes the change from read to sent in stored. An absent value is nil.
func apply(stored, read, sent interface{}) interface{} {
	if reflect.DeepEqual(read, sent) {
		return stored
	}

	if read == nil {
		return sent
	}
	switch sent := sent.(type) {
	case tree:
		stored, _ := stored.(tree)
		merged := tree{}
		for _, side := range []tree{stored, read.(tree), sent} {
			for key := range side {
				before := read.(tree)[key]
				if before == nil && sent[key] != nil {
					before = unwritten(key, stored, sent[key])
				}
				if value := apply(stored[key], before, sent[key]); value != nil {
					merged[key] = value
				}
			}
		}
		return merged
	case []interface{}:
		stored, _ := stored.([]interface{})
		merged := []interface{}{}
		for _, element := range sent {
			merged = append(merged, applyToElement(stored, read.([]interface{}), element))
		}
		return merged
	}
	return sent
}

// An element without a name that has changed cannot be told from a new one, so it is stored whole.
func applyToElement(stored, read []interface{}, sent interface{}) interface{} {
	fields, _ := sent.(tree)
	for at, element := range read {
		known, _ := element.(tree)
		if reflect.DeepEqual(element, sent) || fields["name"] != nil && fields["name"] == known["name"] {
			return apply(stored[at], element, sent)
		}
		// A change can be one to what is stored already.
		if fields["id"] != nil && fields["id"] == known["id"] && reflect.DeepEqual(apply(stored[at], element, sent), stored[at]) {
			return stored[at]
		}
	}
	return sent
}

// ownedBy is a manager's field set, or nil.
func ownedBy(manager string, object tree) tree {
	entries, _ := object["metadata"].(tree)["managedFields"].([]interface{})
	for _, entry := range entries {
		if entry.(tree)["manager"] == manager {
			return entry.(tree)["fieldsV1"].(tree)
		}
	}
	return nil
}

// withdraw takes out of want what the writer owns and has not sent.
func withdraw(want, sent interface{}, owned tree) interface{} {
	switch want := want.(type) {
	case tree:
		sent, _ := sent.(tree)
		kept := tree{}
		for key, value := range want {
			inner, isOwned := owned["f:"+key].(tree)
			if !isOwned {
				kept[key] = value
			} else if sent[key] != nil {
				kept[key] = withdraw(value, sent[key], inner)
			}
		}
		return kept
	case []interface{}:
		// These lists are atomic, so their owner owns all that is in them.
		sent, _ := sent.([]interface{})
		kept := []interface{}{}
		for at, element := range want {
			kept = append(kept, withdraw(element, sent[at], everything(element)))
		}
		return kept
	}
	return want
}

// everything is the field set that owns all of a value.
func everything(value interface{}) tree {
	owned := tree{}
	fields, _ := value.(tree)
	for key, inner := range fields {
		owned["f:"+key] = everything(inner)
	}
	return owned
}
