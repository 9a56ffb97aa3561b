// Command rebuilder is an operator that builds its Deployment from nothing, and writes it whenever the stored one
// changes. It speaks protobuf, as controller-runtime does for built-in kinds.
package main

import (
	"context"
	"flag"
	"log"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typed "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/tools/clientcmd"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func desired(version string) *appsv1.Deployment {
	labels := map[string]string{"app": "child"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "child", ResourceVersion: version},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/app:1"}}},
			},
		},
	}
}

func main() {
	namespace := flag.String("namespace", "default", "the namespace of the Deployment")
	flag.Parse()
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = 50
	ctx := context.Background()
	deployments := must(typed.NewForConfig(config)).Deployments(*namespace)

	made, err := deployments.Create(ctx, desired(""), metav1.CreateOptions{})
	if errors.IsAlreadyExists(err) {
		made, err = deployments.Get(ctx, desired("").Name, metav1.GetOptions{})
	}
	must(made, err)
	events := must(deployments.Watch(ctx, metav1.SingleObject(made.ObjectMeta)))
	for event := range events.ResultChan() {
		seen, ok := event.Object.(*appsv1.Deployment)
		if !ok {
			log.Fatalf("the watch ended with %v", event.Object)
		}
		written, err := deployments.Update(ctx, desired(seen.ResourceVersion), metav1.UpdateOptions{})
		if err != nil {
			log.Print(err)
		} else if written.ResourceVersion == seen.ResourceVersion {
			log.Printf("at rest at %q", written.ResourceVersion)
		}
	}
}
