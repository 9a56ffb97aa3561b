package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// The oracle knows the generated fields by name and asks apimachinery about their values. It reads no schema.

func parse(text []byte) tree {
	var parsed tree
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must(0, decoder.Decode(&parsed))
	return parsed
}

// content is what twins must have in common.
func content(o tree) tree {
	meta := o["metadata"].(tree)
	return tree{"spec": o["spec"], "finalizers": meta["finalizers"], "labels": meta["labels"]}
}

// meaning rewrites each quantity, duration and time in one spelling.
func meaning(key string, value any) any {
	switch value := value.(type) {
	case tree:
		result := tree{}
		for name, child := range value {
			result[name] = meaning(name, child)
		}
		return result
	case []any:
		result := []any{}
		for _, child := range value {
			result = append(result, meaning("", child))
		}
		return result
	}
	switch key {
	case "cpu", "memory", "cpuLimit", "memoryLimit":
		parsed := resource.MustParse(fmt.Sprint(value))
		exact, _ := new(big.Rat).SetString(parsed.AsDec().String())
		return "quantity " + exact.String()
	case "interval":
		return must(time.ParseDuration(value.(string))).String()
	case "since":
		return must(time.Parse(time.RFC3339, value.(string))).UTC().String()
	}
	return value
}

// judge returns what is wrong with the proxied result, or nothing.
func judge(proxied, direct tree, seen *tally) string {
	if !reflect.DeepEqual(meaning("", content(proxied)), meaning("", content(direct))) {
		return "the stored objects differ by more than spelling"
	}
	if !reflect.DeepEqual(content(proxied), content(direct)) {
		seen.SpellingKept++
	}
	return ""
}
