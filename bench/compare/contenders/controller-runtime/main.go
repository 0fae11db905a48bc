// The benchmark's controller on controller-runtime. It writes with updates, or with server-side apply.
package main

import (
	"flag"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	serverSide     = flag.Bool("server-side", false, "write with server-side apply")
	metricsAddress = flag.String("metrics-bind-address", ":8080", "where to serve /metrics")
	probeAddress   = flag.String("health-probe-bind-address", ":8081", "where to serve /readyz")

	reconciles atomic.Int64
)

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	go reportReconciles()
	if err := run(); err != nil {
		ctrl.Log.Error(err, "The manager failed")
		os.Exit(1)
	}
}

func run() error {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	scheme.AddKnownTypes(groupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, groupVersion)

	// This configuration has no client-side rate limit.
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Client:                 client.Options{FieldOwner: "widget"},
		Metrics:                metrics.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress: *probeAddress,
	})
	if err != nil {
		return err
	}
	if err := manager.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}

	var write writer = updater{manager.GetClient()}
	if *serverSide {
		write = applier{manager.GetClient()}
	}
	err = ctrl.NewControllerManagedBy(manager).
		For(&Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(reconcile.AsReconciler(manager.GetClient(), reconciler{write}))
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

// The driver asks for the count with SIGUSR2.
func reportReconciles() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR2)
	for range asked {
		if err := os.WriteFile("reconciles", strconv.AppendInt(nil, reconciles.Load(), 10), 0o600); err != nil {
			ctrl.Log.Error(err, "Cannot report the count of reconciles")
		}
	}
}
