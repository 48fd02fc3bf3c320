package shop;

import static shop.Json.get;

import dev.dbos.transact.DBOS;
import dev.dbos.transact.StartWorkflowOptions;
import dev.dbos.transact.config.DBOSConfig;
import dev.dbos.transact.execution.RegisteredWorkflow;
import dev.dbos.transact.workflow.ForkOptions;
import dev.dbos.transact.workflow.ListWorkflowsInput;
import dev.dbos.transact.workflow.QueueOptions;
import dev.dbos.transact.workflow.Workflow;
import dev.dbos.transact.workflow.WorkflowHandle;
import dev.dbos.transact.workflow.WorkflowSchedule;
import dev.dbos.transact.workflow.WorkflowStatus;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;

/** The test application for the Java SDK: one JSON command a line on stdin. */
public final class Main {
  private static final Duration POLL = Duration.ofMillis(100);
  private static final Map<String, RegisteredWorkflow> WORKFLOWS = new HashMap<>();
  private static DBOS dbos;

  record Request(String command, Map<String, Object> arguments) {}

  /** Starts a workflow by its name. The arguments that are left out are null. */
  static WorkflowHandle<?, ?> begin(String name, List<?> args, StartWorkflowOptions options) {
    var workflow = WORKFLOWS.get(name);
    var padded = Arrays.copyOf(args.toArray(), workflow.workflowMethod().getParameterCount());
    return dbos.integration().startRegisteredWorkflow(workflow, padded, options);
  }

  private static void register(Object target) {
    for (var method : target.getClass().getMethods()) {
      var tag = method.getAnnotation(Workflow.class);
      if (tag != null) {
        var workflow = dbos.integration().registerWorkflow(tag, target, method, null);
        WORKFLOWS.put(workflow.workflowName(), workflow);
      }
    }
  }

  private static Object launch(Map<String, Object> given) {
    if (!given.get("custom_serializer").equals(false)) {
      throw new IllegalArgumentException("Only the Python application has a custom serializer");
    }
    World.folder = Path.of((String) given.get("folder"));
    var url = URI.create(get(given, "url"));
    var login = url.getUserInfo().split(":", 2);
    var server = url.getRawAuthority().replaceFirst(".*@", "");
    dbos =
        new DBOS(
            DBOSConfig.defaults(get(given, "name"))
                .withDatabaseUrl("jdbc:postgresql://" + server + url.getRawPath())
                .withDbUser(login[0])
                .withDbPassword(login.length > 1 ? login[1] : "")
                .withDatabaseSchema(get(given, "schema"))
                .withAppVersion(get(given, "version"))
                .withExecutorId(get(given, "executor_id"))
                .withSchedulerPollingInterval(POLL));
    register(new Workflows(dbos));
    register(new Programs(dbos));
    dbos.launch();
    return given.get("version") != null ? given.get("version") : dbos.getLatestApplicationVersion().versionName();
  }

  private static Object start(Map<String, Object> given) {
    String id = get(given, "id"), queue = get(given, "queue"), user = get(given, "user");
    var options =
        new StartWorkflowOptions(id)
            .withQueue(queue)
            .withPriority(get(given, "priority"))
            .withQueuePartitionKey(get(given, "partition_key"))
            .withDeduplicationId(get(given, "dedup"))
            .withDelay(Json.seconds(get(given, "delay")))
            .withAttributes(get(given, "attributes"));
    if (user != null) {
      options = options.withAuthentication(user, "customer");
    }
    if (given.get("timeout") != null) {
      options = options.withTimeout(Json.seconds(get(given, "timeout")));
    }
    return begin(get(given, "workflow"), get(given, "args"), options).workflowId();
  }

  private static void registerQueue(Map<String, Object> given) {
    if (given.containsKey("partition_concurrency")) {
      throw new IllegalArgumentException("Java has no partition limits");
    }
    var options =
        QueueOptions.setPollingInterval(POLL)
            .andPriorityEnabled(true)
            .andPartitionQueue(get(given, "partition_queue", false))
            .andConcurrency(get(given, "concurrency"))
            .andWorkerConcurrency(get(given, "worker_concurrency"));
    List<Number> rate = get(given, "rate_limit");
    if (rate != null) {
      options = options.andRateLimit(rate.get(0).intValue(), Json.seconds(rate.get(1)));
    }
    dbos.registerQueue((String) given.get("name"), options);
  }

  private static void createSchedule(Map<String, Object> given) {
    String zone = get(given, "timezone");
    dbos.createSchedule(
        new WorkflowSchedule(get(given, "name"), get(given, "workflow"), Workflows.class.getName(), get(given, "cron"))
            .withContext(given.get("context"))
            .withCronTimezone(zone == null ? null : ZoneId.of(zone))
            .withAutomaticBackfill(get(given, "automatic_backfill", false))
            .withQueueName(get(given, "queue")));
  }

  private static Instant date(Object value) {
    return OffsetDateTime.parse((String) ((Map<?, ?>) value).get("$date")).toInstant();
  }

  private static Object call(Map<String, Object> given) {
    String method = get(given, "method"), id = get(given, "id");
    var args = Arrays.copyOf(((List<?>) given.get("args")).toArray(), 3);
    var target = (String) args[0];
    switch (method) {
      case "send" -> dbos.send(target, args[1], (String) args[2]);
      case "cancel_workflow" -> dbos.cancelWorkflow(target);
      case "pause_schedule" -> dbos.pauseSchedule(target);
      default -> {
        return switch (method) {
          case "resume_workflow" -> dbos.resumeWorkflow(target).workflowId();
          case "fork_workflow" -> dbos.forkWorkflow(target, (int) args[1], new ForkOptions(id)).workflowId();
          case "list_workflows" ->
              dbos.listWorkflows(new ListWorkflowsInput()).stream().map(WorkflowStatus::workflowId).toList();
          case "list_schedules" ->
              dbos.listSchedules(null, null, null).stream().map(WorkflowSchedule::scheduleName).toList();
          case "trigger_schedule" -> dbos.triggerSchedule(target).workflowId();
          case "backfill_schedule" ->
              dbos.backfillSchedule(target, date(args[1]), date(args[2])).stream()
                  .map(WorkflowHandle::workflowId)
                  .toList();
          default -> throw new IllegalArgumentException("The Java application cannot call " + method);
        };
      }
    }
    return null;
  }

  private static Object run(Request request) throws Exception {
    var given = request.arguments();
    switch (request.command()) {
      case "register_queue" -> registerQueue(given);
      case "create_schedule" -> createSchedule(given);
      case "shutdown" -> dbos.shutdown();
      default -> {
        return switch (request.command()) {
          case "launch" -> launch(given);
          case "start" -> start(given);
          case "call" -> call(given);
          case "result" -> dbos.retrieveWorkflow(get(given, "id")).getResult();
          default -> throw new IllegalArgumentException("Unknown command " + request.command());
        };
      }
    }
    return null;
  }

  private static String answer(String line) {
    try {
      return Json.MAPPER.writeValueAsString(Json.object("result", run(Json.MAPPER.readValue(line, Request.class))));
    } catch (Throwable failure) {
      var text = failure.getClass().getSimpleName() + ": " + failure.getMessage();
      return Json.MAPPER.writeValueAsString(Json.object("error", text));
    }
  }

  public static void main(String[] ignored) throws Exception {
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
    // Commands run aside, so that the end of stdin is noticed even during one that blocks.
    var runner = Executors.newSingleThreadExecutor();
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(line -> runner.execute(() -> output.println(answer(line))));
    Runtime.getRuntime().halt(0);
  }
}
