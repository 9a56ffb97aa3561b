// Command operator is a legacy controller: it writes by sending whole objects back.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"putpatch.test/operator/api"
)

type options struct {
	namespace, name, hold, userAgent         string
	inCluster, finalizerOnly, copyPackageKey bool
	think                                    time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.namespace, "namespace", "default", "the namespace to watch and to hold the lease in")
	flag.StringVar(&o.name, "name", "cleanup", "names the finalizer and the lease")
	flag.StringVar(&o.hold, "hold", "", "core kinds to hold a finalizer on, such as Secret,Service")
	flag.StringVar(&o.userAgent, "user-agent", "legacy-operator/v1", "if empty, client-go names it after the executable")
	flag.BoolVar(&o.inCluster, "in-cluster", false, "use rest.InClusterConfig and nothing else")
	flag.BoolVar(&o.finalizerOnly, "finalizer-only", false, "write nothing but the finalizer")
	flag.BoolVar(&o.copyPackageKey, "copy-package-key", false, "copy each package's key into its name on reading")
	flag.DurationVar(&o.think, "think", 0, "time between reading an object and writing its finalizer")
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	load := ctrl.GetConfig
	if o.inCluster {
		load = rest.InClusterConfig
	}
	config, err := load()
	if err != nil {
		return err
	}
	config.UserAgent, config.QPS, config.Burst = o.userAgent, 500, 500
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme)
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	retry := 500 * time.Millisecond
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                  scheme,
		Cache:                   cache.Options{DefaultNamespaces: map[string]cache.Config{o.namespace: {}}},
		Metrics:                 server.Options{BindAddress: "0"},
		LeaderElection:          true,
		LeaderElectionID:        o.name,
		LeaderElectionNamespace: o.namespace,
		RetryPeriod:             &retry,
	})
	if err != nil {
		return err
	}
	base := reconciler{Client: manager.GetClient(), options: o}
	if err := ctrl.NewControllerManagedBy(manager).For(&api.Widget{}).Complete(widgets{base}); err != nil {
		return err
	}
	for _, kind := range strings.FieldsFunc(o.hold, func(r rune) bool { return r == ',' }) {
		if err := holdKind(manager, base, kind); err != nil {
			return err
		}
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
