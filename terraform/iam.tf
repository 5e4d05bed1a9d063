locals {
  accounts = merge(
    { for function in local.functions : function => "Runs the ${function} function" },
    { build = "Builds the functions", push = "Pushes messages to the update function" },
    length(var.source_topics) > 0 ? { sources = "Pushes CI systems' messages to the HTTP function" } : {},
  )

  publishers = merge(
    { update = ["api", "update"], events = ["update"] },
    local.has_github ? { github = ["open", "update"] } : {},
  )
}

resource "google_service_account" "this" {
  for_each = local.accounts

  project      = local.project
  account_id   = "${var.name}-${each.key}"
  display_name = each.value
}

resource "google_project_iam_member" "build" {
  for_each = toset(["roles/artifactregistry.writer", "roles/logging.logWriter", "roles/storage.objectViewer"])

  project = local.project
  role    = each.key
  member  = google_service_account.this["build"].member
}

resource "google_project_iam_member" "firestore" {
  for_each = toset(local.data_functions)

  project = local.project
  role    = each.key == "open" ? "roles/datastore.viewer" : "roles/datastore.user"
  member  = google_service_account.this[each.key].member

  condition {
    title      = "Only the ${var.name} database"
    expression = "resource.name == \"projects/${var.project_id}/databases/${google_firestore_database.this.name}\""
  }
}

resource "google_pubsub_topic_iam_binding" "publisher" {
  for_each = local.publishers

  project = local.project
  topic   = google_pubsub_topic.this[each.key].name
  role    = "roles/pubsub.publisher"
  members = [for function in each.value : google_service_account.this[function].member]
}

# A build or a first instance that starts before its grants have spread fails the apply.
resource "time_sleep" "grants" {
  create_duration = "120s"
  triggers        = { readers = jsonencode(local.secret_readers) }

  depends_on = [
    google_project_iam_member.build,
    google_project_iam_member.firestore,
    google_pubsub_topic_iam_binding.publisher,
    google_secret_manager_secret_iam_binding.reader,
  ]
}
