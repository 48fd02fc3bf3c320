package shop;

import static shop.Json.get;
import static shop.Json.object;

import dev.dbos.transact.DBOS;
import dev.dbos.transact.StartWorkflowOptions;
import dev.dbos.transact.workflow.StepOptions;
import dev.dbos.transact.workflow.Workflow;
import dev.dbos.transact.workflow.WorkflowHandle;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;

/** The workflows that docs/testing.md lists. ../python/workflows.py has the same ones. */
public class Workflows {
  private final DBOS dbos;

  Workflows(DBOS dbos) {
    this.dbos = dbos;
  }

  private void steps(String key, String... names) throws Exception {
    for (var name : names) {
      dbos.runStep(() -> World.perform(name, key), name);
    }
  }

  private static Duration orADay(Number seconds) {
    return seconds == null ? Duration.ofDays(1) : Json.seconds(seconds);
  }

  @Workflow
  public Object checkout(String order, Map<String, Object> options) throws Exception {
    steps(order, "reserve");
    if (get(options, "gift", false)) {
      steps(order, "gift_wrap");
    }
    if (get(options, "retries", false)) {
      var retrying = new StepOptions("charge_with_retries", 3, Duration.ofMillis(10), 1);
      dbos.runStep(() -> World.perform("charge", order), retrying);
    } else {
      steps(order, "charge");
    }
    steps(order, "ship");
    return object("order", order, "shipped", true);
  }

  @Workflow(name = "body_error")
  public void bodyError(String key) throws Exception {
    steps(key, "reserve");
    throw new IllegalArgumentException("invalid order " + key);
  }

  @Workflow
  public String tolerant(String key, Map<String, Object> options) throws Exception {
    try {
      steps(key, "lookup");
    } catch (NoSuchElementException noCoupon) {
      // The order goes on without one.
    }
    steps(key, "charge");
    if (get(options, "raise", false)) {
      throw new IllegalArgumentException("invalid order " + key);
    }
    return key;
  }

  @Workflow
  public String refunding(String key) throws Exception {
    steps(key, "charge");
    try {
      steps(key, "ship");
    } catch (World.GatewayDown failure) {
      steps(key, "refund");
      throw failure;
    }
    return key;
  }

  @Workflow(name = "one_step")
  public void oneStep(String name, String key) throws Exception {
    steps(key, name);
  }

  /** Java's steps run one at a time, so each of these is a child. */
  @Workflow
  public String parallel(String key) throws Exception {
    var running = new ArrayList<WorkflowHandle<?, ?>>();
    for (var name : List.of("pack", "label", "invoice")) {
      running.add(Main.begin("one_step", List.of(name, key), new StartWorkflowOptions()));
    }
    Exception first = null;
    for (var child : running) {
      try {
        child.getResult();
      } catch (Exception failure) {
        first = first == null ? failure : first;
      }
    }
    if (first != null) {
      throw first;
    }
    return key;
  }

  private WorkflowHandle<?, ?> startChild(String key, int number, Map<String, Object> options) {
    var childKey = key + "." + number;
    String queue = get(options, "queue");
    var where = new StartWorkflowOptions(DBOS.workflowId() + "." + number).withQueue(queue);
    int depth = get(options, "depth", 1);
    if (depth > 1) {
      var deeper = new HashMap<>(options);
      deeper.put("depth", depth - 1);
      return Main.begin("parent", List.of(childKey, deeper), where);
    }
    return Main.begin(get(options, "child", "checkout"), get(options, "args", List.of(childKey)), where);
  }

  @Workflow
  public List<Object> parent(String key, Map<String, Object> options) throws Exception {
    int count = get(options, "children", 2);
    var running = new ArrayList<WorkflowHandle<?, ?>>();
    var results = new ArrayList<Object>();
    for (int number = 1; number <= count; number++) {
      running.add(startChild(key, number, options));
      while (!running.isEmpty() && (number == count || get(options, "sequential", false))) {
        try {
          results.add(running.remove(0).getResult());
        } catch (Exception failure) {
          if (!get(options, "catch", false)) {
            throw failure;
          }
          results.add("failed");
        }
      }
    }
    steps(key, "report");
    return results;
  }

  @Workflow
  public String sleeper(Number seconds) {
    dbos.sleep(orADay(seconds));
    return "awake";
  }

  @Workflow
  public Object receiver(String topic, Number timeout, Integer count) {
    var messages = new ArrayList<Object>();
    while (messages.size() < (count == null ? 1 : count)) {
      messages.add(dbos.recv(topic, orADay(timeout)).orElse(null));
    }
    return messages.size() == 1 ? messages.get(0) : messages;
  }

  @Workflow(name = "typed_receiver")
  public String typedReceiver(String topic, Number timeout) {
    Approval approval = dbos.<Approval>recv(topic, orADay(timeout)).orElseThrow();
    return approval.by() + " approved " + approval.amount();
  }

  @Workflow(name = "event_waiter")
  public Object eventWaiter(String target, String key, Number timeout) {
    return dbos.getEvent(target, key, orADay(timeout)).orElse(null);
  }

  @Workflow
  public String publisher(String key) throws Exception {
    dbos.setEvent("status", "started");
    dbos.writeStream("progress", object("percent", 50));
    steps(key, "charge");
    dbos.setEvent("status", "done");
    dbos.setEvent("receipt", object("key", key, "total", 42));
    dbos.writeStream("progress", object("percent", 100));
    dbos.closeStream("progress");
    dbos.writeStream("log", "still open");
    return key;
  }

  @Workflow
  public String sender(String destination, Object message, String topic) {
    dbos.send(destination, message, topic);
    return "sent";
  }

  @Workflow
  public String blocker(String key) throws Exception {
    steps(key, "reserve", "block");
    return key;
  }

  /** A Java workflow has a fixed number of arguments. This one returns those that are not null. */
  @Workflow
  public List<Object> echo(Object first, Object second, Object third) {
    var given = new ArrayList<>(Arrays.asList(first, second, third));
    given.removeIf(argument -> argument == null);
    return given;
  }

  public record Stay(String guest, Instant arrival, Map<String, Long> rooms) {}

  private static Approval approve(String guest) throws Exception {
    World.perform("approve", guest);
    return new Approval("Ann", 3);
  }

  @Workflow
  public String book(Stay stay, BigDecimal deposit, String note) throws Exception {
    Approval approval = dbos.runStep(() -> approve(stay.guest()), "approve");
    steps(stay.guest(), "charge");
    long singles = stay.rooms().get("single");
    var year = stay.arrival().toString().substring(0, 4);
    return "%s %s %d %d %s %s".formatted(stay.guest(), year, singles, -deposit.scale(), approval.by(), note);
  }

  @Workflow
  public Object booking(String guest) throws Exception {
    var stay = new Stay(guest, Instant.parse("2031-01-02T00:00:00Z"), new HashMap<>(Map.of("single", 1L)));
    var where = new StartWorkflowOptions(DBOS.workflowId() + ".1");
    return Main.begin("book", List.of(stay, new BigDecimal("9.50"), "quiet"), where).getResult();
  }

  @Workflow
  public Object tick(Instant time, Object context) throws Exception {
    steps(time.toString(), "report");
    return object("is_date", true, "time_type", "Instant", "time", time.toString(), "context", context);
  }
}
