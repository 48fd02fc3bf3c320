package shop;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.UUID;

/** The world outside the application: services that can be down, and a record of what was done to them. */
final class World {
  static Path folder;

  static class GatewayDown extends RuntimeException {
    GatewayDown(String message) {
      super(message);
    }
  }

  record Switches(List<List<String>> outages, List<String> released) {}

  private static Switches switches() throws IOException {
    var path = folder.resolve("switches.json");
    return Files.exists(path)
        ? Json.MAPPER.readValue(Files.readString(path), Switches.class)
        : new Switches(List.of(), List.of());
  }

  private static synchronized void note(String kind, String step, String key) throws IOException {
    var line = Json.MAPPER.writeValueAsString(List.of(kind, step, key)) + "\n";
    Files.writeString(folder.resolve("effects.jsonl"), line, CREATE, APPEND);
  }

  private static boolean concerns(String only, String key) {
    return only == null || only.equals(key);
  }

  static Map<String, Object> perform(String step, String key) throws IOException, InterruptedException {
    note("attempt", step, key);
    if (step.equals("lookup")) {
      throw new NoSuchElementException("no coupon for " + key);
    }
    if (switches().outages().stream().anyMatch(on -> on.get(0).equals(step) && concerns(on.get(1), key))) {
      throw new GatewayDown("503 from %s service for %s (request %s)".formatted(step, key, UUID.randomUUID()));
    }
    while (step.equals("block") && switches().released().stream().noneMatch(only -> concerns(only, key))) {
      Thread.sleep(50);
    }
    note("effect", step, key);
    return Json.object("step", step, "key", key);
  }
}
