import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import io.fabric8.kubernetes.client.informers.ResourceEventHandler;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;

/** Adds and removes a finalizer on the ConfigMap named by the argument, and watches both changes. */
final class Client {
  private Client() {}

  public static void main(String[] args) throws InterruptedException {
    try (var client = new KubernetesClientBuilder().build()) {
      var maps = client.configMaps().inNamespace("default");
      var current = maps.withName(args[0]).get();
      var events = new LinkedBlockingQueue<ConfigMap>();
      maps.withName(args[0])
          .withResourceVersion(current.getMetadata().getResourceVersion())
          .watch(
              new Watcher<ConfigMap>() {
                @Override
                public void eventReceived(Action action, ConfigMap object) {
                  events.add(object);
                }

                @Override
                public void onClose(WatcherException cause) {
                  cause.printStackTrace();
                }
              });
      for (var finalizers : List.of(List.of("clients.test/hold"), List.<String>of())) {
        current.getMetadata().setFinalizers(finalizers);
        current = maps.resource(current).update();
        if (!events.take().getMetadata().getFinalizers().equals(finalizers)) {
          throw new AssertionError("the watch showed other finalizers");
        }
      }
      showsFinalizerChangeToHandlers(client, args[0]);
    }
  }

  /** After an extra event, the informer's old object would already have the finalizer. */
  private static void showsFinalizerChangeToHandlers(KubernetesClient client, String name)
      throws InterruptedException {
    var widgets = client.genericKubernetesResources("legacy.test/v1", "Widget").inNamespace("default");
    var before = new LinkedBlockingQueue<GenericKubernetesResource>();
    widgets
        .withName(name)
        .inform(
            new ResourceEventHandler<GenericKubernetesResource>() {
              @Override
              public void onAdd(GenericKubernetesResource widget) {}

              @Override
              public void onUpdate(GenericKubernetesResource old, GenericKubernetesResource now) {
                before.add(old);
              }

              @Override
              public void onDelete(GenericKubernetesResource widget, boolean isFinalStateUnknown) {}
            });
    var widget = widgets.withName(name).get();
    widget.getMetadata().setFinalizers(List.of("clients.test/hold"));
    widget.<Map<String, Object>>get("spec").put("cpuLimit", "4");
    widgets.resource(widget).update();
    if (!before.take().getMetadata().getFinalizers().isEmpty()) {
      throw new AssertionError("the handler did not see the finalizers change");
    }
  }
}
