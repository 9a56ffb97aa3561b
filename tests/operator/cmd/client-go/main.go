// Command client-go adds and removes a finalizer on the ConfigMap named by its argument, and watches both changes.
package main

import (
	"context"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	// Without a kubeconfig, this falls back to the in-cluster settings.
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	ctx, name, maps := context.Background(), os.Args[1], must(typed.NewForConfig(config)).ConfigMaps("default")
	object := must(maps.Get(ctx, name, metav1.GetOptions{}))
	events := must(maps.Watch(ctx, metav1.SingleObject(object.ObjectMeta)))
	for _, finalizers := range [][]string{{"clients.test/hold"}, nil} {
		object.Finalizers = finalizers
		object = must(maps.Update(ctx, object, metav1.UpdateOptions{}))
		if seen := (<-events.ResultChan()).Object.(*corev1.ConfigMap); len(seen.Finalizers) != len(finalizers) {
			log.Fatalf("the watch showed %v", seen.Finalizers)
		}
	}
}
