import io.fabric8.kubernetes.api.model.apps.Deployment;
import io.fabric8.kubernetes.api.model.apps.DeploymentBuilder;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.util.Map;

/** Makes the Deployment named by the first argument, or rebuilds it and prints its annotations. */
final class Rebuilder {
  private Rebuilder() {}

  public static void main(String[] args) {
    try (var client = new KubernetesClientBuilder().build()) {
      var deployments = client.apps().deployments().inNamespace("default");
      if (args[1].equals("create")) {
        deployments.resource(desired(args[0])).create();
        return;
      }
      // The client reads the object, and sends the JSON patch from that to the desired one.
      var written = deployments.withName(args[0]).patch(PatchContext.of(PatchType.JSON), desired(args[0]));
      System.out.println(written.getMetadata().getAnnotations());
      System.out.println(written.getSpec().getTemplate().getMetadata().getAnnotations());
    }
  }

  private static Deployment desired(String name) {
    var labels = Map.of("app", name);
    return new DeploymentBuilder()
        .withNewMetadata().withName(name).endMetadata()
        .withNewSpec()
        .withNewSelector().withMatchLabels(labels).endSelector()
        .withNewTemplate()
        .withNewMetadata().withLabels(labels).endMetadata()
        .withNewSpec().addNewContainer().withName("main").withImage("example.invalid/app:1").endContainer().endSpec()
        .endTemplate()
        .endSpec()
        .build();
  }
}
