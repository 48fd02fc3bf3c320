"""The panes, in the order of their keys. Each is imported when first shown, and takes a Session."""

PANES = {
    "applications": "ApplicationsPane",
    "workflows": "WorkflowsPane",
    "queues": "QueuesPane",
    "schedules": "SchedulesPane",
    "problems": "ProblemsPane",
    "stats": "StatsPane",
    "objects": "ObjectsPane",  # offered only where the database has durable objects
}  # the module in this package, and its class
