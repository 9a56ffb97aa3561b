// Command stamper is a controller that gives each widget's condition a new time on every pass. Its own write causes
// the next event, so it never rests.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func widget() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "legacy.test/v1", "kind": "Widget"}}
}

func stamp(ctx context.Context, api client.Client, request ctrl.Request) error {
	object := widget()
	if err := api.Get(ctx, request.NamespacedName, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	// A pass has other work too.
	time.Sleep(20 * time.Millisecond)
	read := object.GetResourceVersion()
	ready := map[string]any{"type": "Ready", "status": "True", "lastProbeTime": time.Now().Format(time.RFC3339Nano)}
	object.Object["status"] = map[string]any{"conditions": []any{ready}}
	err := api.Status().Update(ctx, object)
	if err == nil && object.GetResourceVersion() == read {
		log.Printf("at rest at %q", read)
	}
	return err
}

func main() {
	namespace := flag.String("namespace", "default", "the namespace to watch")
	flag.Parse()
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics: server.Options{BindAddress: "0"},
	})
	if err != nil {
		log.Fatal(err)
	}
	pass := reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		return ctrl.Result{}, stamp(ctx, manager.GetClient(), request)
	})
	if err := ctrl.NewControllerManagedBy(manager).For(widget()).Complete(pass); err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
