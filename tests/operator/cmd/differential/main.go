// Command differential sends the same PUTs directly and through a proxy to twin objects, and compares what is stored.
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
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

const (
	jsonType     = "application/json"
	mergeType    = "application/merge-patch+json"
	protobufType = "application/vnd.kubernetes.protobuf"
)

var (
	direct     = flag.String("direct", "", "the apiserver's URL")
	proxy      = flag.String("proxy", "", "the proxy's URL")
	ca         = flag.String("ca", "", "a bundle that holds the CAs of both")
	token      = flag.String("token", "", "the controller's token")
	namespace  = flag.String("namespace", "", "where the proxied twins live")
	control    = flag.String("control-namespace", "", "where the direct twins live")
	readsProxy = flag.Bool("read-through-proxy", false, "let the proxy see the reads")
	watchProxy = flag.Bool("watch-through-proxy", false, "let the proxy see the events")
	writes     = flag.Int("writes", 500, "how many PUTs to compare")
	seed       = flag.Int64("seed", 1, "the generator's seed")

	random *rand.Rand
	web    *http.Client
)

// "user" is the one that creates each object, and so owns the zeros that Go leaves out.
var managers = []string{"controller", "controller", "other-controller", "user"}

type object interface {
	runtime.Object
	metav1.Object
}

// kind says how to make and change objects of one type.
type kind struct {
	collection, encoding string
	generate             func() tree
	blank                func() object
	edit                 func(object)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func open(method, url, agent, contentType string, body []byte) *http.Response {
	request := must(http.NewRequest(method, url, bytes.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + *token}, "User-Agent": {agent},
		"Content-Type": {contentType}, "Accept": {contentType}}
	if agent == "user" {
		request.Header.Set("Authorization", "Bearer admin")
		request.Header.Set("Accept", jsonType)
	}
	return must(web.Do(request))
}

func call(method, url, agent, contentType string, body []byte) (int, []byte) {
	response := open(method, url, agent, contentType, body)
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

func read(url string) []byte {
	code, body := call("GET", url, "controller", jsonType, nil)
	if code != http.StatusOK {
		log.Fatalf("GET %s: %d %s", url, code, body)
	}
	return body
}

func (k kind) decode(text []byte) object {
	typed := k.blank()
	must(0, json.Unmarshal(text, typed))
	return typed
}

func (k kind) encode(typed object) []byte {
	if k.encoding == protobufType {
		return must(runtime.Encode(protobuf.NewSerializer(nil, nil), typed))
	}
	return must(json.Marshal(typed))
}

type tally struct{ Writes, Refused, Replays, SpellingKept int }

// stored is a twin's path with its content.
type stored struct {
	path string
	body []byte
}

// compare makes one write to both twins and judges it.
func (k kind) compare(proxied, control *stored, seen *tally) {
	path, twinPath, before := proxied.path, control.path, proxied.body
	if *readsProxy {
		call("GET", *proxy+path, "controller", k.encoding, nil)
	}
	typed, twin := k.decode(before), k.decode(control.body)
	finalizers := typed.GetFinalizers()
	change(typed, k.edit)
	body := k.encode(typed)
	// The rules on ownership are reached only where the stored fields have several owners.
	manager := managers[random.Intn(len(managers))]
	query := "?fieldManager=" + manager
	code, reply := call("PUT", *proxy+path+query, "controller", k.encoding, body)
	sent := must(json.Marshal(typed))

	typed.SetNamespace(twin.GetNamespace())
	typed.SetUID(twin.GetUID())
	typed.SetResourceVersion(twin.GetResourceVersion())
	typed.SetManagedFields(twin.GetManagedFields())
	twinBody := k.encode(typed)
	twinCode, twinReply := call("PUT", *direct+twinPath+query, "controller", k.encoding, twinBody)
	seen.Writes++
	if code != twinCode {
		log.Fatalf("seed %d: %d through the proxy, %d directly\n%s\n%s", *seed, code, twinCode, reply, twinReply)
	}
	got, want := read(*direct+path), read(*direct+twinPath)
	proxied.body, control.body = got, want
	if code != http.StatusOK {
		seen.Refused++
		want = before
	}
	toggled := !reflect.DeepEqual(finalizers, typed.GetFinalizers())

	if problem := judge(parse(got), parse(want), seen); problem != "" {
		log.Fatalf("seed %d: %s\nbefore  %s\nsent    %s\nproxied %s\ndirect  %s", *seed, problem, before, sent, got, want)
	}
	if toggled && code == http.StatusOK && random.Intn(5) == 0 {
		seen.Replays++
		undone := slices.Clone(finalizers)
		if other := fmt.Sprint("other.test/n", seen.Replays); random.Intn(2) == 0 {
			undone = append(undone, other)
		}
		k.replay(*proxy, proxied, undone, body)
		k.replay(*direct, control, undone, twinBody)
	}
}

// replay undoes a write's finalizer change and sends the same bytes again, which must be refused.
func (k kind) replay(server string, twin *stored, undone []string, body []byte) {
	patch := must(json.Marshal(tree{"metadata": tree{"finalizers": undone}}))
	if code, reply := call("PATCH", *direct+twin.path, "user", mergeType, patch); code != http.StatusOK {
		log.Fatalf("undoing a write: %d %s", code, reply)
	}
	if code, reply := call("PUT", server+twin.path, "controller", k.encoding, body); code != http.StatusConflict {
		log.Fatalf("seed %d: a replay to %s got %d %s", *seed, server, code, reply)
	}
	twin.body = read(*direct + twin.path)
}

func main() {
	flag.Parse()
	random = rand.New(rand.NewSource(*seed))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(*ca)))
	web = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}

	if *watchProxy {
		for _, k := range []kind{widget, gated, deployment(jsonType), deployment(protobufType)} {
			url := *proxy + fmt.Sprintf(k.collection, *namespace) + "?watch=1&resourceVersion=0"
			go io.Copy(io.Discard, open("GET", url, "controller", k.encoding, nil).Body)
		}
	}

	var seen tally
	for n := 0; seen.Writes < *writes; n++ {
		k, name := kinds[n%len(kinds)], fmt.Sprintf("twin-%d", n)
		manifest := k.generate()
		manifest["metadata"] = metadata(name)
		var twins []*stored
		for _, space := range []string{*namespace, *control} {
			collection := fmt.Sprintf(k.collection, space)
			code, body := call("POST", *direct+collection, "user", jsonType, must(json.Marshal(manifest)))
			if code != http.StatusCreated {
				log.Fatalf("creating a twin: %d %s", code, body)
			}
			twins = append(twins, &stored{collection + "/" + name, body})
		}
		for i := 0; i < 4 && seen.Writes < *writes; i++ {
			k.compare(twins[0], twins[1], &seen)
		}
	}
	fmt.Printf("%s\n", must(json.Marshal(seen)))
}
