// The mutating webhook of examples/sidecar, on controller-runtime.
package main

import (
	"context"
	"flag"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

var (
	port    = flag.Int("port", 9443, "where to serve, on loopback")
	certDir = flag.String("cert-dir", "", "the folder of tls.crt and tls.key")
)

type logShipper struct{}

func (logShipper) Default(_ context.Context, pod *corev1.Pod) error {
	isShipper := func(container corev1.Container) bool { return container.Name == "log-shipper" }
	if slices.ContainsFunc(pod.Spec.InitContainers, isShipper) {
		return nil
	}
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, corev1.Container{
		Name:          "log-shipper",
		Image:         "example.com/log-shipper:1.4",
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
	})
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/log-shipper", "injected")
	return nil
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		ctrl.Log.Error(err, "The manager failed")
		os.Exit(1)
	}
}

func run() error {
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:       metrics.Options{BindAddress: "127.0.0.1:0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certDir}),
	})
	if err != nil {
		return err
	}
	err = ctrl.NewWebhookManagedBy(manager, &corev1.Pod{}).WithDefaulter(logShipper{}).Complete()
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
