// Command oldclient edits Deployments that have fields newer than its types, in both encodings, through a proxy. What
// is stored must be what the same edits make as a JSON patch. It is built with old.mod.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/tools/clientcmd"
)

type tree = map[string]any

var (
	direct    = flag.String("direct", "", "the apiserver's kubeconfig")
	proxy     = flag.String("proxy", "", "the proxy's kubeconfig")
	namespace = flag.String("namespace", "", "where the objects live")
	writes    = flag.Int("writes", 100, "how many PUTs to check")
	seed      = flag.Int64("seed", 1, "the generator's seed")

	random *rand.Rand
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatalf("seed %d: %v", *seed, err)
	}
	return value
}

func connect(kubeconfig, encoding string) *appsclient.AppsV1Client {
	config := must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.ContentType, config.QPS = encoding, -1
	return must(appsclient.NewForConfig(config))
}

// sometimes adds a field to every other object.
func sometimes(object tree, key string, value any) tree {
	if random.Intn(2) == 0 {
		object[key] = value
	}
	return object
}

// container has fields from Kubernetes 1.30 and later.
func container(name string) tree {
	mount := sometimes(tree{"name": "data", "mountPath": "/data", "readOnly": true}, "recursiveReadOnly", "IfPossible")
	security := sometimes(tree{"runAsUser": 7}, "appArmorProfile", tree{"type": "RuntimeDefault"})
	return tree{"name": name, "image": "app:1", "securityContext": security, "volumeMounts": []tree{mount}}
}

func manifest(name string) tree {
	labels := tree{"app": "a"}
	pod := tree{
		"containers":      []tree{container("a"), container("b")},
		"volumes":         []tree{{"name": "data", "emptyDir": tree{}}},
		"securityContext": sometimes(tree{}, "supplementalGroupsPolicy", "Strict"),
	}
	sometimes(pod, "resources", tree{"limits": tree{"cpu": "2"}})
	template := tree{"metadata": tree{"labels": labels}, "spec": pod}
	return tree{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": tree{"name": name},
		"spec": tree{"selector": tree{"matchLabels": labels}, "template": template},
	}
}

// edit changes one thing in memory, and returns the same as an operation of a JSON patch.
func edit(object *appsv1.Deployment) tree {
	const containers = "/spec/template/spec/containers"
	set := func(path string, value any) tree { return tree{"op": "add", "path": path, "value": value} }
	pod := &object.Spec.Template.Spec
	n := int32(random.Intn(3))
	switch random.Intn(7) {
	case 0:
		object.Spec.Replicas = &n
		return set("/spec/replicas", n)
	case 1:
		object.Spec.MinReadySeconds = n
		return set("/spec/minReadySeconds", n)
	case 2:
		pod.Containers[1].Image = fmt.Sprint("app:", n)
		return set(containers+"/1/image", pod.Containers[1].Image)
	case 3:
		slices.Reverse(pod.Containers)
		return tree{"op": "move", "from": containers + "/1", "path": containers + "/0"}
	case 4:
		pod.Containers[0].Env = []corev1.EnvVar{{Name: fmt.Sprint("V", n)}}
		return set(containers+"/0/env", pod.Containers[0].Env)
	case 5:
		pod.AutomountServiceAccountToken = new(bool)
		return set("/spec/template/spec/automountServiceAccountToken", false)
	}
	object.Finalizers = []string{fmt.Sprint("a.test/n", n)}
	return set("/metadata/finalizers", object.Finalizers)
}

// content reads a reply without this program's types.
func content(reply []byte) []any {
	var object tree
	must(0, json.Unmarshal(reply, &object))
	return []any{object["spec"], object["metadata"].(tree)["finalizers"]}
}

func main() {
	flag.Parse()
	random = rand.New(rand.NewSource(*seed))
	ctx := context.Background()
	server := connect(*direct, runtime.ContentTypeJSON).RESTClient()
	callers := []*appsclient.AppsV1Client{connect(*proxy, runtime.ContentTypeJSON), connect(*proxy, runtime.ContentTypeProtobuf)}
	collection := "/apis/apps/v1/namespaces/" + *namespace + "/deployments"

	mismatches := 0
	for n := 0; n < *writes; n++ {
		name := fmt.Sprint("object-", n/5)
		if n%5 == 0 {
			must(server.Post().AbsPath(collection).Param("fieldManager", "creator").Body(must(json.Marshal(manifest(name)))).DoRaw(ctx))
		}
		deployments := callers[n%2].Deployments(*namespace)
		object := must(deployments.Get(ctx, name, metav1.GetOptions{}))
		patch := []tree{}
		for count := random.Intn(3); count > 0; count-- {
			patch = append(patch, edit(object))
		}
		trial := server.Patch(types.JSONPatchType).AbsPath(collection, name).Param("dryRun", "All")
		want := must(trial.Body(must(json.Marshal(patch))).DoRaw(ctx))
		manager := []string{"creator", "writer", "writer", fmt.Sprint("writer-", n)}[random.Intn(4)]
		if manager == "creator" {
			// It owns the newer fields, so leaving them out is an edit, and the result is the direct one.
			want = must(server.Put().AbsPath(collection, name).Param("dryRun", "All").Body(object).DoRaw(ctx))
		}
		must(deployments.Update(ctx, object, metav1.UpdateOptions{FieldManager: manager}))
		if got := must(server.Get().AbsPath(collection, name).DoRaw(ctx)); !reflect.DeepEqual(content(got), content(want)) {
			mismatches++
			log.Printf("seed %d, write %d: %v\ngot  %v\nwant %v", *seed, n, patch, content(got), content(want))
		}
	}
	fmt.Printf("{\"Writes\": %d, \"Mismatches\": %d}\n", *writes, mismatches)
}
