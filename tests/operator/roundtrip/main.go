// Command roundtrip changes objects in memory, PUTs them through a proxy, and checks that exactly those changes are
// stored. Its kinds come from cmd/typegen. It needs only the standard library of Go 1.13, so any toolchain builds it.
package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand"
	"net/http"
	"os"
	"reflect"
	"strings"
	"time"
)

var (
	direct = flag.String("direct", "", "the apiserver's URL")
	proxy  = flag.String("proxy", "", "the proxy's URL")
	ca     = flag.String("ca", "", "a bundle that holds the CAs of both")
	group  = flag.String("group", "", "a new API group for the kinds")
	writes = flag.Int("writes", 500, "how many PUTs to check")
	seed   = flag.Int64("seed", 1, "the generator's seed")
	watch  = flag.Bool("watch", false, "watch the kinds through the proxy, as a controller does")

	random *rand.Rand
	web    *http.Client
	kinds  []kind
)

type tree = map[string]interface{}

// TypeMeta is as in apimachinery.
type TypeMeta struct {
	Kind       string `json:"kind,omitempty"`
	APIVersion string `json:"apiVersion,omitempty"`
}

// ObjectMeta lacks most of apimachinery's fields, as an old one would.
type ObjectMeta struct {
	Name            string            `json:"name,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Generation      int64             `json:"generation,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Finalizers      []string          `json:"finalizers,omitempty"`
}

type kind struct {
	goType       reflect.Type
	spec         tree
	isSchemaless bool
}

func register(blank interface{}, schema string) {
	kinds = append(kinds, kind{reflect.TypeOf(blank), parse([]byte(schema)), len(kinds)%3 == 2})
	noteStructs(reflect.TypeOf(blank), nil)
}

func (k kind) plural() string { return strings.ToLower(k.goType.Name()) + "s" }

func (k kind) collection() string { return "/apis/" + *group + "/v1/namespaces/default/" + k.plural() }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func encode(value interface{}) []byte {
	var text bytes.Buffer
	check(json.NewEncoder(&text).Encode(value))
	return text.Bytes()
}

func parse(text []byte) (object tree) {
	check(json.Unmarshal(text, &object))
	return object
}

func readAll(from io.ReadCloser) []byte {
	var all bytes.Buffer
	_, err := all.ReadFrom(from)
	check(err)
	check(from.Close())
	return all.Bytes()
}

func open(method, url string, body []byte) *http.Response {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	check(err)
	request.Header = http.Header{"Authorization": {"Bearer admin"}, "Content-Type": {"application/json"}}
	response, err := web.Do(request)
	check(err)
	return response
}

func call(method, url string, body []byte) []byte {
	response := open(method, url, body)
	reply := readAll(response.Body)
	if response.StatusCode >= 300 {
		log.Fatalf("seed %d: %s %s: %s\nsent %s", *seed, method, url, reply, body)
	}
	return reply
}

// install creates the CRDs.
func install() {
	for _, k := range kinds {
		spec := k.spec
		if k.isSchemaless {
			spec = tree{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
		}
		schema := tree{"openAPIV3Schema": tree{"type": "object", "properties": tree{"spec": spec}}}
		call("POST", *direct+"/apis/apiextensions.k8s.io/v1/customresourcedefinitions", encode(tree{
			"metadata": tree{"name": k.plural() + "." + *group},
			"spec": tree{
				"group": *group, "scope": "Namespaced", "names": tree{"kind": k.goType.Name(), "plural": k.plural()},
				"versions": []tree{{"name": "v1", "served": true, "storage": true, "schema": schema}},
			},
		}))
	}
	deadline := time.Now().Add(90 * time.Second)
	for _, k := range kinds {
		for !bytes.Contains(readAll(open("GET", *direct+k.collection(), nil).Body), []byte(`"items"`)) {
			if time.Now().After(deadline) {
				log.Fatalf("%s are not served", k.plural())
			}
			time.Sleep(50 * time.Millisecond)
		}
		if *watch {
			go readAll(open("GET", *proxy+k.collection()+"?watch=1&resourceVersion=0", nil).Body)
		}
	}
}

type tally struct{ Writes, Edits, Mismatches int }

// write makes one PUT, judges it, and returns what is stored.
func (k kind) write(path string, stored []byte, seen *tally) []byte {
	object := reflect.New(k.goType)
	check(json.Unmarshal(stored, object.Interface()))
	unchanged := parse(encode(object.Interface()))
	for n := random.Intn(3); n > 0; n-- {
		change(object.Elem().FieldByName("Spec"))
	}
	meta := object.Elem().FieldByName("ObjectMeta").Addr().Interface().(*ObjectMeta)
	if random.Intn(2) == 0 {
		meta.Finalizers = [][]string{nil, {"a.test/hold"}}[random.Intn(2)]
	}
	body := encode(object.Interface())
	seen.Writes++
	// What a manager owns and then leaves out counts as an edit. The creator owns the most.
	manager := []string{"creator", "writer", "writer", fmt.Sprint("writer-", seen.Writes)}[random.Intn(4)]
	reply := call("PUT", *proxy+path+"?fieldManager="+manager, body)

	before, owned := content(parse(stored)), ownedBy(manager, parse(stored))
	want := withdraw(apply(before, content(unchanged), content(parse(body))), content(parse(body)), owned)
	if !reflect.DeepEqual(want, before) {
		seen.Edits++
	}
	// Where no schema prunes it, a null that was set is stored, and brings the struct around it.
	withNulls := withdraw(withoutNulls(apply(before, decided(unchanged), decided(parse(body)))), content(parse(body)), owned)
	got := content(parse(reply))
	if !reflect.DeepEqual(got, want) && !(k.isSchemaless && reflect.DeepEqual(got, withNulls)) {
		seen.Mismatches++
		log.Printf("seed %d, write %d\nstored %sread   %ssent   %sgot    %swant   %s", *seed, seen.Writes,
			encode(before), encode(content(unchanged)), encode(content(parse(body))), encode(got), encode(want))
	}
	return reply
}

func main() {
	flag.Parse()
	random = rand.New(rand.NewSource(*seed))
	bundle, err := os.Open(*ca)
	check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(readAll(bundle))
	web = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	install()

	var seen tally
	for n := 0; seen.Writes < *writes && seen.Mismatches < 3; n++ {
		k, name := kinds[n%len(kinds)], fmt.Sprint("object-", n)
		stored := call("POST", *direct+k.collection()+"?fieldManager=creator", encode(tree{
			"apiVersion": *group + "/v1", "kind": k.goType.Name(), "metadata": tree{"name": name}, "spec": generate(k.spec),
		}))
		for i := 0; i < 5 && seen.Writes < *writes; i++ {
			stored = k.write(k.collection()+"/"+name, stored, &seen)
		}
	}
	fmt.Printf("%s", encode(seen))
}
