package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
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

func hollow(value any) bool {
	switch value := value.(type) {
	case tree:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(v any) bool { return !hollow(v) })
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func zero(value any) bool {
	if fields, ok := value.(tree); ok {
		return len(fields) == 0
	}
	return hollow(value) || value == false || value == json.Number("0")
}

// onlyEmpties reports whether kept and direct differ by nothing but empty values at declared properties.
func onlyEmpties(path string, kept, direct any, owned string) bool {
	if reflect.DeepEqual(kept, direct) {
		return true
	}
	if a, ok := kept.([]any); ok {
		b, _ := direct.([]any)
		return slices.EqualFunc(a, b, func(x, y any) bool { return onlyEmpties(path+"/*", x, y, owned) })
	}
	a, isTree := kept.(tree)
	b, isAlsoTree := direct.(tree)
	if !isTree || !isAlsoTree {
		// A false that is left out comes back as this field's default.
		return path == "/spec/prune" && kept == false
	}
	parent := path[strings.LastIndex(path, "/")+1:]
	declared := !slices.Contains([]string{"env", "packages", "limits", "requests", "labels"}, parent) &&
		!strings.HasPrefix(path, "/widget-template")
	for _, key := range slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
		x, wasThere := a[key]
		y, isThere := b[key]
		child := path + "/" + key
		if _, isWidget := a["prune"]; isWidget && key == "template" {
			child = "/widget-template"
		}
		switch {
		case wasThere && isThere && onlyEmpties(child, x, y, owned):
		case !wasThere && hollow(y) && (declared || key == "creationTimestamp") && !hasMapKeys(key, y):
		case !isThere && declared && zero(x) && !controllersOwn(key, owned):
		default:
			return false
		}
	}
	return true
}

func hasMapKeys(key string, value any) bool {
	fields, _ := value.(tree)
	return (key == "env" || key == "packages") && len(fields) > 0
}

// controllersOwn covers the pointer fields, the only ones that a Go client can set to zero and later leave out.
func controllersOwn(key, owned string) bool {
	return slices.Contains([]string{"retries", "automountServiceAccountToken"}, key) && strings.Contains(owned, `"f:`+key+`"`)
}

func ownedBy(manager string, o tree) string {
	var owned []byte
	entries, _ := o["metadata"].(tree)["managedFields"].([]any)
	for _, entry := range entries {
		if entry.(tree)["manager"] == manager {
			owned = append(owned, must(json.Marshal(entry))...)
		}
	}
	return string(owned)
}

// judge returns what is wrong with the proxied result, or nothing.
func judge(before, proxied, direct tree, mayDropEmpties bool, manager string, seen *tally) string {
	got, want := meaning("", content(proxied)), meaning("", content(direct))
	if reflect.DeepEqual(got, want) {
		if !reflect.DeepEqual(content(proxied), content(direct)) {
			seen.SpellingKept++
		}
		return ""
	}
	switch {
	case !mayDropEmpties:
		return "the stored objects differ by more than spelling"
	case !reflect.DeepEqual(proxied["spec"], before["spec"]):
		return "empty values were left out of a write that has an edit"
	case !onlyEmpties("", got, want, ownedBy(manager, before)):
		return "the stored objects differ by more than empty values"
	}
	seen.EmptiesLeftOut++
	return ""
}
