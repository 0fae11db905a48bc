package main

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "bench.example.com/cleanup"

// A writer is one of the two ways to write to the API server.
type writer interface {
	addFinalizer(context.Context, *Widget) error
	removeFinalizer(context.Context, *Widget) error
	// ensureConfigMap sends nothing if the cached ConfigMap is right.
	ensureConfigMap(context.Context, *Widget) error
	saveStatus(context.Context, *Widget) error
}

type reconciler struct{ writer }

func (r reconciler) Reconcile(ctx context.Context, widget *Widget) (ctrl.Result, error) {
	reconciles.Add(1)
	held := controllerutil.ContainsFinalizer(widget, finalizer)
	if !widget.DeletionTimestamp.IsZero() {
		if !held {
			return ctrl.Result{}, nil
		}
		return ctrl.Result{}, client.IgnoreNotFound(r.removeFinalizer(ctx, widget))
	}
	if !held {
		if err := r.addFinalizer(ctx, widget); err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.ensureConfigMap(ctx, widget); err != nil {
		return ctrl.Result{}, err
	}
	if !markReady(widget) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.saveStatus(ctx, widget)
}

// markReady reports whether it changed the status.
func markReady(widget *Widget) bool {
	status := &widget.Status
	changed := meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionTrue,
		Reason:             "Reconciled",
		ObservedGeneration: widget.Generation,
	})
	changed = changed || status.ConfigMap != widget.Name || status.ObservedGeneration != widget.Generation
	status.ConfigMap, status.ObservedGeneration = widget.Name, widget.Generation
	return changed
}
