locals {
  concurrency = 32
  timeout_s   = 120

  # `open` is the HTTP function a second time, on the internet, with a route table of its own.
  functions = concat(["api", "update"], local.has_open ? ["open"] : [])
  # Those that reach Firestore. The webhook alone does not.
  data_functions = concat(["api", "update"], local.has_pages ? ["open"] : [])
  entry_points   = { api = "api", update = "guard_update", open = "api" }

  # Cloud Run's addresses follow from names, so one function can be told another's.
  open_url    = "https://${var.name}-open-${data.google_project.this.number}.${var.region}.run.app"
  webhook_url = local.has_github ? "${local.open_url}/api/github/webhook" : null
  # The check links here, and with sign-in this host holds the session's cookie.
  site_url = try(trimsuffix(coalesce(var.status_url, local.has_pages ? local.open_url : null), "/"), null)
  # Then a private repository's page opens for nobody there.
  shows_only_listed = var.status_url == null && !local.has_sign_in && !contains(["true", "false"], local.public_reads)

  # A plan must know every one of these. If an update leaves a function's environment value
  # unknown, the provider fails with "inconsistent final plan". What only an apply can tell, such
  # as Redis's address, goes in secrets.tf.
  common_settings = {
    PROJECT        = var.project_id
    DATABASE       = google_firestore_database.this.name
    UPDATE_TOPIC   = google_pubsub_topic.this["update"].name
    DEFAULT_REPO   = var.default_repo
    RETENTION_DAYS = var.retention_days

    GITHUB_TOPIC      = try(google_pubsub_topic.this["github"].name, null)
    GITHUB_REPOS      = try(join(",", var.github.repositories), null)
    GITHUB_CHECK_NAME = try(var.github.check_name, null)
    GITHUB_API_URL    = try(var.github.api_url, null)
  }
  settings = {
    api = merge(local.role_settings, {
      MODE        = "private"
      LUCI        = anytrue([for source in keys(var.source_topics) : endswith(source, "luci")])
      CLOUD_BUILD = contains(keys(var.source_topics), "cloud-build")
    })
    update = {
      MODE          = "private"
      EVENTS_TOPIC  = google_pubsub_topic.this["events"].name
      SERVICE_URL   = local.site_url
      LINKED_REPOS  = local.shows_only_listed ? local.public_reads : null
      GITHUB_APP_ID = try(var.github.app_id, null)

      # `doctor` compares the App with these.
      GITHUB_CLIENT_ID   = try(var.github.client_id, null)
      GITHUB_WEBHOOK_URL = local.webhook_url
    }
    open = {
      MODE             = "open"
      PUBLIC_READS     = local.public_reads
      GITHUB_CLIENT_ID = try(var.github.client_id, null)
      SERVICE_URL      = local.has_sign_in ? local.site_url : null

      STRANGER_READS_PER_DAY = var.stranger_reads_per_day
    }
  }
}

resource "google_cloudfunctions2_function" "this" {
  for_each = toset(local.functions)

  project  = local.project
  name     = "${var.name}-${each.key}"
  location = var.region

  build_config {
    runtime         = "python313"
    entry_point     = local.entry_points[each.key]
    service_account = google_service_account.this["build"].name

    source {
      storage_source {
        bucket = google_storage_bucket.bundles.name
        object = google_storage_bucket_object.bundle.name
      }
    }
  }

  service_config {
    service_account_email            = google_service_account.this[each.key].email
    ingress_settings                 = each.key == "update" ? "ALLOW_INTERNAL_ONLY" : "ALLOW_ALL"
    available_cpu                    = "1"
    available_memory                 = "512Mi"
    max_instance_count               = var.max_instances
    max_instance_request_concurrency = local.concurrency
    timeout_seconds                  = local.timeout_s

    environment_variables = merge(
      { THREADS = tostring(local.concurrency), LOG_EXECUTION_ID = "true" },
      # Otherwise malloc keeps what each thread has freed for that thread alone.
      { MALLOC_ARENA_MAX = "2" },
      {
        for name, value in merge(local.common_settings, local.settings[each.key]) :
        "PRESUBMIT_GUARD_${name}" => tostring(value) if value != null
      },
    )

    dynamic "secret_environment_variables" {
      for_each = toset([for name, readers in local.secret_readers : name if contains(readers, each.key)])
      iterator = secret
      content {
        key        = "PRESUBMIT_GUARD_${secret.key}"
        project_id = data.google_project.this.number
        secret     = google_secret_manager_secret.this[secret.key].secret_id
        version    = google_secret_manager_secret_version.this[secret.key].version
      }
    }

    direct_vpc_egress = local.has_network ? "VPC_EGRESS_PRIVATE_RANGES_ONLY" : null

    dynamic "direct_vpc_network_interface" {
      for_each = local.has_network ? [local.network] : []
      iterator = network
      content {
        network    = network.value.id
        subnetwork = network.value.subnetwork
      }
    }
  }

  depends_on = [google_firestore_index.this, google_firestore_field.exempt, time_sleep.grants]
}

locals {
  urls = { for name, function in google_cloudfunctions2_function.this : name => function.service_config[0].uri }
}
