// Command shapes is a controller-runtime controller whose habits each Pool chooses by its labels:
//
//	filter: generation   take only events that change the generation
//	after: return        end the reconcile after an Update
//	habit: normalise     store the timeout as Go prints it, and go on only once that is stored
//	habit: reuse         take only the version from the Update's reply, after another's status write
//	habit: drop          the same, but after any 409 only wait for the newer event
//	habit: label         set a label in place of a finalizer
//	habit: once          create a Secret whenever the Update has succeeded, and look again at once
//	habit: compare       make a quota anew until its quantity is deeply equal to the Pool's
//
// Its watches are 20 ms late. It prints "reconcile NAME" for each reconcile, and "create NAME" for each Secret or quota.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const finalizer = "progress.test/cleanup"

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	namespace := flag.String("namespace", "default", "the namespace to watch")
	flag.Parse()
	ctrl.SetLogger(klog.Background())

	version := schema.GroupVersion{Group: "progress.test", Version: "v1"}
	scheme.Scheme.AddKnownTypes(version, &Pool{}, &PoolList{})
	metav1.AddToGroupVersion(scheme.Scheme, version)
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	config.Wrap(func(inner http.RoundTripper) http.RoundTripper { return lateWatches{inner} })
	manager := must(ctrl.NewManager(config, ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics: server.Options{BindAddress: "0"},
	}))
	filter := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectNew.GetLabels()["filter"] != "generation" || predicate.GenerationChangedPredicate{}.Update(e)
	}}
	must(0, ctrl.NewControllerManagedBy(manager).For(&Pool{}).WithEventFilter(filter).Complete(pools{manager.GetClient(), manager.GetAPIReader()}))
	must(0, manager.Start(ctrl.SetupSignalHandler()))
}

type pools struct {
	client.Client
	uncached client.Reader
}

func (r pools) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	fmt.Println("reconcile", request.Name)
	var pool Pool
	if err := r.Get(ctx, request.NamespacedName, &pool); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	result, err := r.reconcile(ctx, pool)
	if pool.Labels["habit"] == "drop" && errors.IsConflict(err) {
		return ctrl.Result{}, nil
	}
	return result, err
}

// mark gives a new Pool its finalizer or its label, and reports whether it was new.
func mark(pool *Pool) bool {
	if pool.Labels["habit"] != "label" {
		return controllerutil.AddFinalizer(pool, finalizer)
	}
	isNew := pool.Labels["marked"] == ""
	pool.Labels["marked"] = "yes"
	return isNew
}

func (r pools) reconcile(ctx context.Context, pool Pool) (ctrl.Result, error) {
	atOnce := ctrl.Result{RequeueAfter: time.Millisecond}
	if mark(&pool) {
		err := r.update(ctx, &pool)
		if err == nil && pool.Labels["habit"] == "once" {
			fmt.Println("create", pool.Name)
			return atOnce, r.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, GenerateName: "thing-"}})
		}
		if err != nil || pool.Labels["after"] == "return" {
			return ctrl.Result{}, err
		}
	}
	if pool.Labels["habit"] == "compare" {
		if isEqual, err := r.makeQuota(ctx, &pool); !isEqual {
			return ctrl.Result{RequeueAfter: 50 * time.Millisecond}, err
		}
	}
	if pool.Labels["habit"] == "normalise" {
		if printed := must(time.ParseDuration(pool.Spec.Timeout)).String(); printed != pool.Spec.Timeout {
			pool.Spec.Timeout = printed
			return ctrl.Result{}, r.Update(ctx, &pool)
		}
	}
	return ctrl.Result{}, r.finish(ctx, &pool)
}

func (r pools) update(ctx context.Context, pool *Pool) error {
	if habit := pool.Labels["habit"]; habit != "reuse" && habit != "drop" {
		return r.Update(ctx, pool)
	}
	// Another writer gets in between the read and the Update. The second time, this changes nothing.
	theirs := client.RawPatch(types.MergePatchType, []byte(`{"status":{"theirs":"1"}}`))
	if err := r.Status().Patch(ctx, clone(pool), theirs, client.FieldOwner("rival")); err != nil {
		return err
	}
	reply := clone(pool)
	err := r.Update(ctx, reply)
	pool.ResourceVersion = reply.ResourceVersion
	return err
}

// makeQuota reports whether the Pool's quota is as it should be. The server respells a quota's quantity.
func (r pools) makeQuota(ctx context.Context, pool *Pool) (bool, error) {
	quota := corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, Name: pool.Name}}
	wanted := corev1.ResourceList{corev1.ResourceCPU: *pool.Spec.CPU}
	err := r.uncached.Get(ctx, client.ObjectKeyFromObject(&quota), &quota)
	switch {
	case errors.IsNotFound(err):
		fmt.Println("create", pool.Name)
		quota.Spec.Hard = wanted
		return false, r.Create(ctx, &quota)
	case err == nil && !reflect.DeepEqual(quota.Spec.Hard, wanted):
		return false, r.Delete(ctx, &quota)
	}
	return err == nil, err
}

// finish writes what the controller has read into a child and into the status.
func (r pools) finish(ctx context.Context, pool *Pool) error {
	if pool.Status.Phase == "Ready" {
		return nil
	}
	child := corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, Name: pool.Name},
		Data: map[string]string{
			"millicores": fmt.Sprint(pool.Spec.CPU.MilliValue()),
			"workers":    fmt.Sprint(pool.Spec.Scaling.Workers),
			"timeout":    pool.Spec.Timeout,
		},
	}
	if err := client.IgnoreAlreadyExists(r.Create(ctx, &child)); err != nil {
		return err
	}
	pool.Status.Phase, pool.Status.Workers = "Ready", pool.Spec.Scaling.Workers
	return r.Status().Update(ctx, pool)
}
