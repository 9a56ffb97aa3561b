import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import java.util.List;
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
    }
  }
}
