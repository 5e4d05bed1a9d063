variable "project_id" {
  description = "A Google Cloud project with billing turned on."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project_id))
    error_message = "Give the project's id, such as my-project, and not its name or number."
  }
}

variable "region" {
  description = "Where the functions, Firestore and Redis run. Firestore's cannot be changed later."
  type        = string
  default     = "us-central1"

  validation {
    condition     = can(regex("^[a-z]+-[a-z]+[0-9]+$", var.region))
    error_message = "Give a region, such as europe-west1, and not a zone."
  }
}

variable "name" {
  description = "Names every resource, so that a project can hold several deployments."
  type        = string
  default     = "presubmit-guard"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,18}[a-z0-9]$", var.name))
    error_message = "Use 4 to 20 lower-case letters, digits or hyphens, starting with a letter."
  }
}

variable "readers" {
  description = "Who may read guards, tasks and the status page, as user:EMAIL or serviceAccount:EMAIL."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for member in var.readers : can(regex(local.member_pattern, member))])
    error_message = local.member_error
  }
}

variable "reporters" {
  description = "Who may also report jobs and tasks. They are trusted with results."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for member in var.reporters : can(regex(local.member_pattern, member))])
    error_message = local.member_error
  }
}

variable "planners" {
  description = "Who may also plan commits and re-run jobs."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for member in var.planners : can(regex(local.member_pattern, member))])
    error_message = local.member_error
  }
}

variable "admins" {
  description = "Who may also override jobs, replace plans and delete tasks. By default, whoever applies."
  type        = list(string)
  default     = null

  validation {
    condition     = alltrue([for member in coalesce(var.admins, []) : can(regex(local.member_pattern, member))])
    error_message = local.member_error
  }
}

variable "repository_roles" {
  description = "Roles that hold in some repositories only. Each key is owner/name or owner/*, and each value lists readers, reporters, planners or admins."
  # An object type would drop a misspelt role in silence.
  type     = map(map(list(string)))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for repo in keys(var.repository_roles) : can(regex(local.repositories_pattern, repo))])
    error_message = "Each key is owner/name or owner/*."
  }

  validation {
    condition     = length(setsubtract(flatten([for roles in var.repository_roles : keys(roles)]), ["readers", "reporters", "planners", "admins"])) == 0
    error_message = "The roles are readers, reporters, planners and admins."
  }

  validation {
    condition     = alltrue([for member in flatten([for roles in var.repository_roles : values(roles)]) : can(regex(local.member_pattern, member))])
    error_message = local.member_error
  }
}

variable "github_actions" {
  description = "Lets the workflows of each owner/name call without a key, for that repository only. Spell it in GitHub's own upper and lower case. Emptying it deletes an identity pool whose id Google reserves for 30 days: to turn it on again sooner, undelete the pool and its provider with gcloud, and import both."
  type = map(object({
    role          = string
    repository_id = optional(number)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for repo in keys(var.github_actions) : can(regex("^[\\w.-]+/[\\w.-]+$", repo))])
    error_message = "Each key is one repository's owner/name. There is no owner/*, because each gets an account of its own."
  }

  validation {
    condition     = length(distinct([for repo in keys(var.github_actions) : lower(repo)])) == length(var.github_actions)
    error_message = "A repository is listed twice, in different cases."
  }

  validation {
    condition     = alltrue([for workflow in var.github_actions : contains(["reader", "reporter", "planner"], workflow.role)])
    error_message = "The role is reader, reporter or planner. It is never admin, because anyone who can push a branch can use it."
  }

  validation {
    condition     = length(var.github_actions) == 0 || try(trimsuffix(var.github.api_url, "/") == "https://api.github.com", true)
    error_message = "This trusts github.com, where a repository of the same name as your own server's may be a stranger's."
  }
}

variable "subjects" {
  description = "For callers whose tokens carry no email: each one's numeric id, by its entry in the lists above."
  type        = map(string)
  default     = {}

  validation {
    condition     = alltrue([for subject in values(var.subjects) : can(regex("^[0-9]+$", subject))])
    error_message = "Each value is an account's numeric unique id."
  }
}

variable "default_repo" {
  description = "The owner/name meant by a request that names no repository."
  type        = string
  default     = null

  validation {
    condition     = var.default_repo == null || can(regex("^[\\w.-]+(/[\\w.-]+)+$", var.default_repo))
    error_message = "Give owner/name."
  }
}

variable "public_reads" {
  description = "Opens reads and the status page to the internet: true for every repository, or a list of owner/name and owner/*."
  type        = any
  default     = false
  nullable    = false

  validation {
    condition = can(tobool(var.public_reads)) || try(
      alltrue([for repo in tolist(var.public_reads) : can(regex(local.repositories_pattern, repo))]),
      false,
    )
    error_message = "Give true, false, or a list such as [\"acme/mono\", \"acme-labs/*\"]."
  }
}

variable "grant_all_users" {
  description = "False leaves out the grant to allUsers that lets GitHub and browsers reach the open function, for an organization that forbids it. Then run the output `open_command`."
  type        = bool
  default     = true
  nullable    = false
}

variable "stranger_reads_per_day" {
  description = "The Firestore reads that visitors who are not members, signed in or not, may cause in a day, with `public_reads`. By default, 20 million."
  type        = number
  default     = null

  validation {
    condition     = var.stranger_reads_per_day == null || try(var.stranger_reads_per_day >= 1000000 && var.stranger_reads_per_day % 1 == 0, false)
    error_message = "Give a whole number, at least 1000000."
  }
}

variable "status_url" {
  description = "Where browsers reach the status page, such as your own proxy. The GitHub check links to it. With sign-in, it must be HTTPS and lead to the open function, and it becomes the callback's host."
  type        = string
  default     = null

  validation {
    condition     = var.status_url == null || can(regex("^https?://[^/ ]+/?$", var.status_url))
    error_message = "Give a scheme and a host, without a path."
  }

  validation {
    condition     = try(var.github.client_id, null) == null || startswith(coalesce(var.status_url, "https://"), "https://")
    error_message = "Sign-in needs https://."
  }
}

variable "github" {
  description = "Turns on the GitHub App. Each repository is owner/name or owner/*. The App's client_id turns on sign-in."
  type = object({
    app_id       = number
    client_id    = optional(string)
    repositories = list(string)
    check_name   = optional(string, "Presubmit Guard")
    api_url      = optional(string, "https://api.github.com")
  })
  default = null

  validation {
    condition = var.github == null || try(
      length(var.github.repositories) > 0
      && alltrue([for repo in var.github.repositories : can(regex("^[\\w.-]+/([\\w.-]+|\\*)$", repo))]),
      false,
    )
    error_message = "List at least one repository, each as owner/name or owner/*."
  }

  validation {
    condition     = try(var.github.client_id, null) != ""
    error_message = "client_id is empty. Leave it out to turn sign-in off."
  }
}

variable "github_private_key" {
  description = "The App's private key, in PEM."
  type        = string
  default     = ""
  sensitive   = true

  validation {
    condition     = var.github == null || strcontains(var.github_private_key, "PRIVATE KEY-----")
    error_message = "With `github`, give the contents of the App's .pem file."
  }
}

variable "github_webhook_secret" {
  description = "The App's webhook secret."
  type        = string
  default     = ""
  sensitive   = true

  validation {
    condition     = var.github == null || can(regex("^\\S{16,}$", var.github_webhook_secret))
    error_message = "With `github`, give a webhook secret of at least 16 characters and no white space."
  }
}

variable "github_client_secret" {
  description = "One of the App's client secrets, for sign-in. Changing it signs everyone out."
  type        = string
  default     = ""
  sensitive   = true

  validation {
    condition     = can(regex(try(var.github.client_id, null) == null ? "^$" : "^\\S{16,}$", var.github_client_secret))
    error_message = "Sign-in needs both client_id in `github` and the secret that GitHub generated, with no white space."
  }
}

variable "source_topics" {
  description = "Turns on LUCI and Cloud Build: the existing topic of each, as projects/PROJECT/topics/NAME."
  type        = map(string)
  default     = {}

  validation {
    condition     = length(setsubtract(keys(var.source_topics), ["presubmit-luci", "postsubmit-luci", "cloud-build"])) == 0
    error_message = "The keys are presubmit-luci, postsubmit-luci and cloud-build."
  }

  validation {
    condition     = alltrue([for topic in values(var.source_topics) : can(regex("^projects/[^/]+/topics/[^/]+$", topic))])
    error_message = "Give each topic as projects/PROJECT/topics/NAME."
  }
}

variable "redis" {
  description = "False leaves out Redis and its network, which are most of a small team's bill. Redis only saves work."
  type        = bool
  default     = true
  nullable    = false
}

variable "network" {
  description = "Your own network and a subnetwork of it in the region, by their ids. By default, new ones if there is a Redis. On a Shared VPC, first give Cloud Run's service agent roles/compute.networkUser on the subnetwork."
  type = object({
    id           = string
    subnetwork   = string
    connect_mode = optional(string, "DIRECT_PEERING")
  })
  default = null

  validation {
    condition     = contains(["DIRECT_PEERING", "PRIVATE_SERVICE_ACCESS"], try(var.network.connect_mode, "DIRECT_PEERING"))
    error_message = "connect_mode is DIRECT_PEERING, or PRIVATE_SERVICE_ACCESS for a Shared VPC."
  }
}

variable "redis_memory_gb" {
  description = "The size of Redis."
  type        = number
  default     = 1

  validation {
    condition     = contains(range(1, 301), var.redis_memory_gb)
    error_message = "Give a whole number from 1 to 300."
  }
}

variable "max_instances" {
  description = "The most instances of each function. One has a CPU and serves 32 requests at a time. The default fits three functions in a quota of 10 CPUs."
  type        = number
  default     = 3

  validation {
    condition     = contains(range(1, 101), var.max_instances)
    error_message = "Give a whole number from 1 to 100."
  }
}

variable "notification_channels" {
  description = "The ids of the Cloud Monitoring channels that alerts go to."
  type        = list(string)
  default     = []
}

variable "retention_days" {
  description = "Deletes a commit's results once they are this old. By default nothing is deleted."
  type        = number
  default     = null

  validation {
    condition     = var.retention_days == null || try(var.retention_days >= 30 && var.retention_days % 1 == 0, false)
    error_message = "Give a whole number of days, at least 30, or null to keep everything."
  }
}

variable "point_in_time_recovery" {
  description = "Lets the database be restored to any minute of the last seven days."
  type        = bool
  default     = true
  nullable    = false
}

variable "backup_days" {
  description = "How long each daily backup of the database is kept. 0 takes none."
  type        = number
  default     = 14
  nullable    = false

  validation {
    condition     = contains(range(0, 99), var.backup_days)
    error_message = "Give a whole number from 0 to 98. Firestore keeps a backup for 14 weeks at most."
  }
}

variable "database" {
  description = "The id of a restored Firestore database to use: see docs/restoring.md. By default, `name`."
  type        = string
  default     = null

  validation {
    condition     = var.database == null || can(regex("^[a-z][a-z0-9-]{2,38}[a-z0-9]$", var.database))
    error_message = "Use 4 to 40 lower-case letters, digits or hyphens, starting with a letter. Redis takes the same name."
  }
}

variable "deletion_protection" {
  description = "While true, nothing can delete the Firestore database."
  type        = bool
  default     = true
}
