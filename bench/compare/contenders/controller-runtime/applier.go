package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An applier writes its intent with server-side apply.
type applier struct{ client.Client }

func (a applier) addFinalizer(ctx context.Context, widget *Widget) error {
	intent := intentFor(widget)
	intent.WithFinalizers(finalizer)
	return a.Apply(ctx, intent, client.ForceOwnership)
}

func (a applier) removeFinalizer(ctx context.Context, widget *Widget) error {
	return a.Apply(ctx, intentFor(widget), client.ForceOwnership)
}

func (a applier) ensureConfigMap(ctx context.Context, widget *Widget) error {
	var cached corev1.ConfigMap
	if err := a.Get(ctx, client.ObjectKeyFromObject(widget), &cached); client.IgnoreNotFound(err) != nil {
		return err
	}
	if metav1.IsControlledBy(&cached, widget) && cached.Data["message"] == widget.Spec.Message {
		return nil
	}
	owner := metav1ac.OwnerReference().
		WithAPIVersion(groupVersion.String()).
		WithKind("Widget").
		WithName(widget.Name).
		WithUID(widget.UID).
		WithController(true).
		WithBlockOwnerDeletion(true)
	child := corev1ac.ConfigMap(widget.Name, widget.Namespace).
		WithOwnerReferences(owner).
		WithData(map[string]string{"message": widget.Spec.Message})
	return a.Apply(ctx, child, client.ForceOwnership)
}

func (a applier) saveStatus(ctx context.Context, widget *Widget) error {
	intent := intentFor(widget)
	intent.Status = &widget.Status
	return a.Status().Apply(ctx, intent, client.ForceOwnership)
}

// widgetIntent is the apply configuration of a Widget, cut down to what this controller sets.
type widgetIntent struct {
	metav1ac.TypeMetaApplyConfiguration    `json:",inline"`
	*metav1ac.ObjectMetaApplyConfiguration `json:"metadata,omitempty"`

	Status *WidgetStatus `json:"status,omitempty"`
}

func (*widgetIntent) IsApplyConfiguration() {}

// The uid keeps an apply from bringing a deleted Widget back.
func intentFor(widget *Widget) *widgetIntent {
	return &widgetIntent{
		TypeMetaApplyConfiguration:   *metav1ac.TypeMeta().WithAPIVersion(groupVersion.String()).WithKind("Widget"),
		ObjectMetaApplyConfiguration: metav1ac.ObjectMeta().WithNamespace(widget.Namespace).WithName(widget.Name).WithUID(widget.UID),
	}
}
