mock_provider "google" {
  source = "tests/mocks"
}

mock_provider "time" {}

variables {
  project_id = "my-project"
}

run "a_first_plan_needs_no_value_that_is_known_only_later" {
  command = plan
}

run "defaults" {
  assert {
    condition = { for name, binding in google_cloud_run_service_iam_binding.invoker : name => binding.members } == {
      api    = toset(["user:deployer@example.com"])
      update = toset(["serviceAccount:push@sa.example"])
    }
    error_message = "Only the deployer may call the API, only the subscription the update function, and nothing is open."
  }

  assert {
    condition     = google_cloudfunctions2_function.this["update"].service_config[0].ingress_settings == "ALLOW_INTERNAL_ONLY"
    error_message = "The update function is not on the internet."
  }

  assert {
    condition = (
      google_pubsub_subscription.push["update"].topic == "projects/my-project/topics/presubmit-guard-update"
      && google_pubsub_subscription.push["update"].push_config[0].push_endpoint == "https://update.example/api/v2/presubmit-guard-update-subscription"
      && google_pubsub_subscription.push["update"].push_config[0].oidc_token[0].service_account_email == "push@sa.example"
      && google_pubsub_subscription.push["update"].push_config[0].oidc_token[0].audience == "https://update.example"
      && google_cloud_scheduler_job.sweep.pubsub_target[0].topic_name == google_pubsub_subscription.push["update"].topic
    )
    error_message = "Wake-ups and the sweep reach the update function with a token."
  }

  assert {
    condition     = google_firestore_database.this.delete_protection_state == "DELETE_PROTECTION_ENABLED" && google_firestore_database.this.deletion_policy == "ABANDON"
    error_message = "The database is protected from deletion."
  }

  assert {
    condition = alltrue([
      for each in concat(values(google_firestore_index.this), values(google_firestore_field.exempt)) : each.database == "presubmit-guard"
    ])
    error_message = "Indexes and exemptions are in the named database."
  }

  assert {
    condition = (
      google_redis_instance.this.auth_enabled
      && google_redis_instance.this.transit_encryption_mode == "SERVER_AUTHENTICATION"
      && google_redis_instance.this.authorized_network == google_compute_network.this[0].id
      && alltrue([
        for function in google_cloudfunctions2_function.this :
        function.service_config[0].environment_variables.PRESUBMIT_GUARD_REDIS_CA_PEM == "one\ntwo"
        && function.service_config[0].direct_vpc_network_interface[0].subnetwork == google_compute_subnetwork.this[0].id
      ])
    )
    error_message = "Redis has AUTH and TLS, and both functions are on its network with all of its CAs."
  }
}

run "everything" {
  state_key = "everything"

  variables {
    reporters             = ["serviceAccount:ci@example.com"]
    planners              = ["serviceAccount:scheduler@example.com"]
    admins                = ["user:oncall@example.com"]
    subjects              = { "serviceAccount:ci@example.com" = "42" }
    github                = { app_id = 1, repositories = ["acme/*"] }
    github_private_key    = "-----BEGIN PRIVATE KEY-----"
    github_webhook_secret = "0123456789abcdef"
    source_topics         = { cloud-build = "projects/my-project/topics/cloud-builds" }
    network               = { id = "projects/my-project/global/networks/mine", subnetwork = "mine" }
  }

  assert {
    condition = { for name, binding in google_cloud_run_service_iam_binding.invoker : name => binding.members } == {
      api    = toset(["serviceAccount:ci@example.com", "serviceAccount:sources@sa.example", "serviceAccount:scheduler@example.com", "user:oncall@example.com"])
      update = toset(["serviceAccount:push@sa.example"])
      open   = toset(["allUsers"])
    }
    error_message = "Only the open deployment is open."
  }

  assert {
    condition = [
      for name in ["MODE", "REPORTERS", "PLANNERS", "ADMINS", "CLOUD_BUILD", "LUCI"] :
      google_cloudfunctions2_function.this["api"].service_config[0].environment_variables["PRESUBMIT_GUARD_${name}"]
    ] == ["private", "ci@example.com,42,sources@sa.example", "scheduler@example.com", "oncall@example.com", "true", "false"]
    error_message = "The API is told its roles and sources."
  }

  assert {
    condition = (
      google_cloudfunctions2_function.this["open"].service_config[0].environment_variables.PRESUBMIT_GUARD_MODE == "open"
      && google_cloudfunctions2_function.this["open"].service_config[0].environment_variables.PRESUBMIT_GUARD_PUBLIC_READS == "false"
      && length(google_cloudfunctions2_function.this["open"].service_config[0].direct_vpc_network_interface) == 0
    )
    error_message = "The open deployment serves no reads, and cannot reach Redis."
  }

  assert {
    condition = toset(concat(
      [for grant in concat(values(google_project_iam_member.build), values(google_project_iam_member.firestore)) : "${grant.member} ${grant.role}"],
      flatten([for grant in google_pubsub_topic_iam_binding.publisher : formatlist("%s ${grant.role} ${grant.topic}", grant.members)]),
      flatten([for grant in google_secret_manager_secret_iam_binding.reader : formatlist("%s ${grant.role} ${grant.secret_id}", grant.members)]),
      )) == toset(formatlist("serviceAccount:%s", [
        "build@sa.example roles/artifactregistry.writer",
        "build@sa.example roles/logging.logWriter",
        "build@sa.example roles/storage.objectViewer",
        "api@sa.example roles/datastore.user",
        "api@sa.example roles/pubsub.publisher presubmit-guard-update",
        "api@sa.example roles/secretmanager.secretAccessor presubmit-guard-redis-password",
        "update@sa.example roles/datastore.user",
        "update@sa.example roles/pubsub.publisher presubmit-guard-update",
        "update@sa.example roles/pubsub.publisher presubmit-guard-events",
        "update@sa.example roles/secretmanager.secretAccessor presubmit-guard-redis-password",
        "update@sa.example roles/secretmanager.secretAccessor presubmit-guard-github-private-key",
        "open@sa.example roles/pubsub.publisher presubmit-guard-github",
        "update@sa.example roles/pubsub.publisher presubmit-guard-github",
        "open@sa.example roles/secretmanager.secretAccessor presubmit-guard-github-webhook-secret",
    ]))
    error_message = "Each account has these grants and no others."
  }

  assert {
    condition = alltrue([
      for grant in google_project_iam_member.firestore :
      grant.condition[0].expression == "resource.name == \"projects/my-project/databases/presubmit-guard\""
    ])
    error_message = "No other database of the project can be reached."
  }

  assert {
    condition = alltrue([
      for name, function in google_cloudfunctions2_function.this :
      function.service_config[0].service_account_email == "${name}@sa.example"
      && strcontains(function.build_config[0].service_account, "-build@")
      && contains(["python311", "python312", "python313", "python314"], function.build_config[0].runtime)
      && tonumber(function.service_config[0].available_cpu) >= 1
      && tonumber(function.service_config[0].environment_variables.THREADS) == function.service_config[0].max_instance_request_concurrency
    ])
    error_message = "Each function has its own account, a supported runtime, a whole CPU and a thread for each request."
  }

  assert {
    condition = keys(google_pubsub_subscription.push) == ["cloud-build", "github", "update"] && alltrue([
      for name, push in google_pubsub_subscription.push :
      push.ack_deadline_seconds <= 600
      && push.ack_deadline_seconds >= google_cloudfunctions2_function.this["update"].service_config[0].timeout_seconds
      && tonumber(trimsuffix(push.retry_policy[0].maximum_backoff, "s")) <= 600
      && contains(range(5, 101), push.dead_letter_policy[0].max_delivery_attempts)
      && push.dead_letter_policy[0].dead_letter_topic == google_pubsub_subscription.dead_letters.topic
      && push.expiration_policy[0].ttl == ""
      && google_pubsub_subscription_iam_member.dead_letters[name].member == "serviceAccount:service-123456789012@gcp-sa-pubsub.iam.gserviceaccount.com"
    ])
    error_message = "Every push is within Pub/Sub's limits, never expires, and can be dead-lettered."
  }

  assert {
    condition     = google_pubsub_subscription.push["cloud-build"].push_config[0].push_endpoint == "https://api.example/api/v2/cloud-build-subscription"
    error_message = "A source is pushed to the private API."
  }

  assert {
    condition     = length(google_compute_network.this) == 0 && google_redis_instance.this.authorized_network == var.network.id
    error_message = "The user's network is used, and none is made."
  }
}

run "public_reads_can_only_read" {
  state_key = "public_reads"

  variables {
    public_reads = true
  }

  assert {
    condition     = google_project_iam_member.firestore["open"].role == "roles/datastore.viewer" && keys(google_pubsub_topic_iam_binding.publisher) == ["events", "update"]
    error_message = "The open deployment writes nothing."
  }

  assert {
    condition     = google_cloudfunctions2_function.this["update"].service_config[0].environment_variables.PRESUBMIT_GUARD_SERVICE_URL == "https://presubmit-guard-open-123456789012.us-central1.run.app"
    error_message = "The check links to the open status page."
  }
}

run "mistakes_are_refused" {
  command = plan

  variables {
    region        = "us-central1-a"
    reporters     = ["allUsers"]
    planners      = ["group:ci@example.com"]
    admins        = ["oncall@example.com"]
    source_topics = { jenkins = "builds" }
    github        = { app_id = 1, repositories = ["acme/mono"] }
  }

  expect_failures = [
    var.region, var.reporters, var.planners, var.admins, var.source_topics, var.github_private_key, var.github_webhook_secret,
  ]
}

run "minimal_example" {
  command = plan

  module {
    source = "./examples/minimal"
  }
}

run "full_example" {
  command = plan

  module {
    source = "./examples/full"
  }

  variables {
    github_private_key    = "-----BEGIN PRIVATE KEY-----"
    github_webhook_secret = "0123456789abcdef"
  }
}
