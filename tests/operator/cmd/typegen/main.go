// Command typegen prints Go source with random kinds, for the program in ../../roundtrip.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand"
	"strings"
)

type tree = map[string]any

// goType is a type as source, with the schema of what it writes.
type goType struct {
	source string
	schema tree
}

var (
	random       *rand.Rand
	declarations strings.Builder
	counter      int
)

var embedsByTag = flag.Bool("embed", false, "also embed by the tag option of Go 1.27")

func one[T any](choices ...T) T { return choices[random.Intn(len(choices))] }

// unique keeps names apart, so that the oracle can find a field's type by its name.
func unique(prefix string) string {
	counter++
	return fmt.Sprint(prefix, counter)
}

func scalar() goType {
	return one(
		goType{"bool", tree{"type": "boolean"}},
		goType{one("int", "int32", "int64", "uint16"), tree{"type": "integer"}},
		goType{"float64", tree{"type": "number"}},
		goType{"string", tree{"type": "string"}},
	)
}

// quoted is a scalar with the ",string" option.
func quoted() goType {
	return one(
		goType{"bool", tree{"type": "string", "enum": []string{"false", "true"}}},
		goType{"int64", tree{"type": "string", "enum": []string{"0", "1", "2"}}},
	)
}

func pointerTo(inner goType) goType { return goType{"*" + inner.source, inner.schema} }

func listOf(inner goType) goType {
	return goType{"[]" + inner.source, tree{"type": "array", "items": inner.schema}}
}

func mapOf(inner goType) goType {
	return goType{"map[string]" + inner.source, tree{"type": "object", "additionalProperties": inner.schema}}
}

func anyType(depth int) goType {
	if depth > 2 || random.Intn(2) == 0 {
		bytes := goType{"[]byte", tree{"type": "string", "enum": []string{"", "YQ=="}}}
		return one(scalar(), scalar(), scalar(), pointerTo(scalar()), listOf(scalar()), mapOf(scalar()), bytes)
	}
	if random.Intn(3) == 0 {
		// putpatch pairs elements by "name". With "id" it has only their round trip to go by.
		element := structure(depth+1, one("name", "id"))
		return listOf(one(element, element, pointerTo(element)))
	}
	inner := structure(depth+1, "")
	return one(inner, inner, pointerTo(inner), pointerTo(inner), mapOf(inner), mapOf(pointerTo(inner)))
}

// structure declares a struct. A list's element has a field named identity, which nothing changes.
func structure(depth int, identity string) goType {
	var fields []string
	properties := tree{}
	if identity != "" {
		fields = append(fields, fmt.Sprintf("Identity string `json:%q`", identity))
		properties[identity] = tree{"type": "string"}
	}
	for n := 2 + random.Intn(4); n > 0; n-- {
		fields = append(fields, field(depth, properties))
	}
	name := unique("T")
	fmt.Fprintf(&declarations, "type %s struct {\n%s\n}\n", name, strings.Join(fields, "\n"))
	return goType{name, tree{"type": "object", "properties": properties}}
}

// field returns a field's source, and adds what the CRD has for it to properties.
func field(depth int, properties tree) string {
	name := unique("F")
	key := strings.ToLower(name)
	option := one("", ",omitempty", ",omitempty", ",omitzero", ",omitempty,omitzero")
	switch random.Intn(12) {
	case 0, 1:
		// The CRD is newer than the type, or the field is hidden from JSON.
		properties[key] = anyType(depth + 1).schema
		return one("", key+" int", name+" int `json:\"-\"`")
	case 2:
		untagged := scalar()
		properties[name] = untagged.schema
		return name + " " + untagged.source
	case 3:
		text := quoted()
		properties[key] = text.schema
		return fmt.Sprintf("%s %s `json:\"%s,string%s\"`", name, one("", "*")+text.source, key, option)
	case 4:
		if depth <= 2 {
			return embedding(depth, properties)
		}
	}
	inner := anyType(depth)
	properties[key] = inner.schema
	return fmt.Sprintf("%s %s `json:\"%s%s\"`", name, inner.source, key, option)
}

// embedding embeds a struct, and hides one of its fields behind another of the same name.
func embedding(depth int, properties tree) string {
	inner := structure(depth+1, "")
	maps.Copy(properties, inner.schema["properties"].(tree))
	wrapper, hidden := unique("E"), unique("h")
	properties[hidden] = tree{"type": "integer"}
	fmt.Fprintf(&declarations, "type %s struct {\n%s\nHidden int `json:%q`\n}\n", wrapper, inner.source, hidden)
	embedded := one("", "*") + wrapper + " " + one("", "`json:\",inline\"`")
	if *embedsByTag && random.Intn(2) == 0 {
		embedded = fmt.Sprintf("%s %s%s `json:\",embed%s\"`", unique("F"), one("", "*"), wrapper, one("", ",omitempty"))
	}
	return fmt.Sprintf("%s\n%s int `json:\"%s,omitempty\"`", embedded, unique("F"), hidden)
}

func main() {
	seed := flag.Int64("seed", 1, "the generator's seed")
	count := flag.Int("kinds", 12, "how many kinds to declare")
	flag.Parse()
	random = rand.New(rand.NewSource(*seed))

	fmt.Println("package main")
	for n := range *count {
		spec := structure(0, "")
		schema, err := json.Marshal(spec.schema)
		if err != nil {
			panic(err)
		}
		name := fmt.Sprint("Kind", n)
		fmt.Printf("type %s struct {\nTypeMeta `json:\",inline\"`\nObjectMeta `json:\"metadata\"`\n", name)
		fmt.Printf("Spec %s `json:\"spec\"`\n}\n", spec.source)
		fmt.Printf("func init() { register(%s{}, %q) }\n", name, schema)
	}
	fmt.Print(declarations.String())
}
