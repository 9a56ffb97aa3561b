package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"putpatch.test/operator/api"
)

const defaultImage = "widget:1.0"

type reconciler struct {
	client.Client
	options
}

// syncFinalizer is the first bad habit: the finalizer is added and removed by Update.
func (r reconciler) syncFinalizer(ctx context.Context, object client.Object) error {
	change := controllerutil.AddFinalizer
	if object.GetDeletionTimestamp() != nil {
		change = controllerutil.RemoveFinalizer
	}
	if !change(object, "legacy.test/"+r.name) {
		return nil
	}
	time.Sleep(r.think)
	err := r.Update(ctx, object)
	if err == nil && r.finalizerOnly {
		ctrl.LoggerFrom(ctx).Info("stored the finalizers")
	}
	return client.IgnoreNotFound(err)
}

type widgets struct{ reconciler }

func (r widgets) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget api.Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if r.copyPackageKey {
		for key, part := range widget.Spec.Packages {
			part.Name = key
			widget.Spec.Packages[key] = part
		}
	}
	switch {
	case r.finalizerOnly:
		return ctrl.Result{}, r.syncFinalizer(ctx, &widget)
	case widget.DeletionTimestamp != nil:
		return ctrl.Result{}, r.tearDown(ctx, &widget)
	default:
		return ctrl.Result{}, r.setUp(ctx, &widget)
	}
}

func (r widgets) setUp(ctx context.Context, widget *api.Widget) error {
	if err := r.syncFinalizer(ctx, widget); err != nil {
		return err
	}
	// The other two bad habits: a default written by Update, and an Update whether or not anything changed.
	if widget.Spec.Image == "" {
		widget.Spec.Image = defaultImage
	}
	if err := r.Update(ctx, widget); err != nil {
		return err
	}
	return r.setPhase(ctx, widget, "Ready")
}

func (r widgets) tearDown(ctx context.Context, widget *api.Widget) error {
	if err := r.setPhase(ctx, widget, "Deleting"); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.syncFinalizer(ctx, widget)
}

func (r widgets) setPhase(ctx context.Context, widget *api.Widget, phase string) error {
	status := api.Status{Phase: phase, ObservedGeneration: widget.Generation}
	if widget.Status == status {
		return nil
	}
	widget.Status = status
	return r.Status().Update(ctx, widget)
}

// holder keeps the finalizer on a built-in kind, which controller-runtime sends as protobuf.
type holder struct {
	reconciler
	blank client.Object
}

func holdKind(manager ctrl.Manager, base reconciler, kind string) error {
	object, err := manager.GetScheme().New(corev1.SchemeGroupVersion.WithKind(kind))
	if err != nil {
		return err
	}
	blank := object.(client.Object)
	return ctrl.NewControllerManagedBy(manager).For(blank).Complete(holder{base, blank})
}

func (r holder) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	object := r.blank.DeepCopyObject().(client.Object)
	if err := r.Get(ctx, request.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{}, r.syncFinalizer(ctx, object)
}
