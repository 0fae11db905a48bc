package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// An updater writes whole objects under the resourceVersion that it read.
type updater struct{ client.Client }

func (u updater) addFinalizer(ctx context.Context, widget *Widget) error {
	controllerutil.AddFinalizer(widget, finalizer)
	return u.Update(ctx, widget)
}

func (u updater) removeFinalizer(ctx context.Context, widget *Widget) error {
	controllerutil.RemoveFinalizer(widget, finalizer)
	return u.Update(ctx, widget)
}

func (u updater) ensureConfigMap(ctx context.Context, widget *Widget) error {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, u.Client, child, func() error {
		child.Data = map[string]string{"message": widget.Spec.Message}
		return controllerutil.SetControllerReference(widget, child, u.Scheme())
	})
	return err
}

func (u updater) saveStatus(ctx context.Context, widget *Widget) error {
	return u.Status().Update(ctx, widget)
}
