package shop;

import static shop.Json.get;

import dev.dbos.transact.DBOS;
import dev.dbos.transact.StartWorkflowOptions;
import dev.dbos.transact.workflow.Workflow;
import dev.dbos.transact.workflow.WorkflowHandle;
import dev.dbos.transact.workflow.WorkflowState;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.ExecutionException;
import tools.jackson.core.type.TypeReference;

/** Interprets the programs of tests/actions/programs/generator.py, which defines each operation. */
public class Programs {
  private final DBOS dbos;

  Programs(DBOS dbos) {
    this.dbos = dbos;
  }

  @Workflow
  public List<Object> program(String text) throws Exception {
    return run(Json.MAPPER.readValue(text, new TypeReference<List<Map<String, Object>>>() {}));
  }

  private List<Object> run(List<Map<String, Object>> body) throws Exception {
    var words = new ArrayList<Object>();
    for (var op : body) {
      words.addAll(perform(op));
    }
    return words;
  }

  private List<?> perform(Map<String, Object> op) throws Exception {
    String kind = get(op, "op"), name = get(op, "name"), key = get(op, "key");
    switch (kind) {
      case "sleep" -> dbos.sleep(Duration.ofMillis(((Number) op.get("ms")).longValue()));
      case "send" -> dbos.send(DBOS.workflowId(), key, key);
      case "publish" -> {
        dbos.setEvent(key, key);
        dbos.writeStream("log", key);
      }
      default -> {
        return switch (kind) {
          case "step" -> step(name, key);
          case "parallel" -> parallel(get(op, "steps"));
          case "attempts" -> attempts(name, key);
          case "tolerate" -> tolerate(key);
          case "wrap" -> wrap(get(op, "body"));
          case "saga" -> saga(get(op, "body"), key);
          case "recv" -> List.of(dbos.recv(key, Duration.ofSeconds(20)).orElse("no message"));
          case "children" -> children(op);
          default -> throw new IllegalArgumentException("Unknown operation " + kind);
        };
      }
    }
    return List.of();
  }

  private List<?> step(String name, String key) throws Exception {
    return List.of(dbos.runStep(() -> World.perform(name, key), name).get("key"));
  }

  /** Java's steps run one at a time, so each of these is a child. */
  private List<?> parallel(List<Map<String, Object>> steps) throws Exception {
    var words = new ArrayList<Object>();
    Exception first = null;
    for (var child : steps.stream().map(step -> start(List.of(step), false)).toList()) {
      try {
        words.addAll((List<?>) child.getResult());
      } catch (Exception failure) {
        first = first == null ? failure : first;
      }
    }
    if (first != null) {
      throw first;
    }
    return words;
  }

  private List<?> attempts(String name, String key) throws Exception {
    for (int left = 2; left > 0; left--) {
      try {
        return step(name, key);
      } catch (World.GatewayDown failure) {
        dbos.sleep(Duration.ofMillis(10));
      }
    }
    return step(name, key);
  }

  private List<?> tolerate(String key) throws Exception {
    try {
      return step("lookup", key);
    } catch (NoSuchElementException noCoupon) {
      return List.of("missing");
    }
  }

  /** The SDK stores the cause of an unchecked exception, and a checked one as it is. Both occur. */
  private List<?> wrap(List<Map<String, Object>> body) throws Exception {
    try {
      return run(body);
    } catch (Exception failure) {
      var words = "the order could not be handled";
      throw body.size() > 1 ? new IllegalStateException(words, failure) : new ExecutionException(words, failure);
    }
  }

  private List<?> saga(List<Map<String, Object>> body, String key) throws Exception {
    try {
      return run(body);
    } catch (Exception failure) {
      step("refund", key);
      throw failure;
    }
  }

  private WorkflowHandle<?, ?> start(Object body, boolean queued) {
    var where = new StartWorkflowOptions().withQueue(queued ? "programs" : null);
    return Main.begin("program", List.of(Json.MAPPER.writeValueAsString(body)), where);
  }

  private void poll(WorkflowHandle<?, ?> child) {
    WorkflowState state;
    while ((state = child.getStatus().status()) == WorkflowState.PENDING || state == WorkflowState.ENQUEUED) {
      dbos.sleep(Duration.ofMillis(500));
    }
    if (state != WorkflowState.SUCCESS) {
      throw new IllegalStateException("a child did not succeed");
    }
  }

  private List<?> children(Map<String, Object> op) throws Exception {
    var children = new ArrayList<WorkflowHandle<?, ?>>();
    for (var body : (List<?>) op.get("programs")) {
      children.add(start(body, get(op, "queued", false)));
    }
    if (get(op, "peek", false)) {
      children.set(0, dbos.retrieveWorkflow(children.get(0).getStatus().workflowId()));
    }
    var words = run(get(op, "between"));
    if (op.get("wait").equals("first")) {
      step("report", get(op, "key"));
      children.get(0).getResult();
    } else if (op.get("wait").equals("poll")) {
      children.forEach(this::poll);
    }
    for (var child : children) {
      words.addAll((List<?>) child.getResult());
    }
    return words;
  }
}
