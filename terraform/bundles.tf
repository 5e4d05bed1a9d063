locals {
  repository = "${path.module}/.."

  # Every file but the command's, the local stack's, Python's caches and hidden ones. All are text.
  package_files = [
    for path in fileset("${local.repository}/shared", "presubmit_guard/**") :
    path if !can(regex("^presubmit_guard/(cli|local)/|/__pycache__/|/\\.", path))
  ]
  bundled_files = merge(
    { "requirements.txt" = "requirements.txt" },
    { for name in toset(values(local.entry_points)) : "${name}/main.py" => "functions/${name}/main.py" },
    { for path in local.package_files : path => "shared/${path}" },
  )
}

# The functions share one bundle, because each archive adds many seconds to every plan.
data "archive_file" "bundle" {
  type        = "zip"
  output_path = "${path.root}/.terraform/bundles/${var.name}.zip"

  source {
    filename = "main.py"
    content  = join("", [for name in toset(values(local.entry_points)) : "from ${name}.main import ${name}\n"])
  }

  dynamic "source" {
    for_each = local.bundled_files
    content {
      filename = source.key
      content  = file("${local.repository}/${source.value}")
    }
  }

  lifecycle {
    precondition {
      condition     = contains(local.package_files, "presubmit_guard/runtime.py")
      error_message = "The module needs the whole repository: end its source with //terraform."
    }
  }
}

resource "google_storage_bucket" "bundles" {
  project                     = local.project
  name                        = "${var.project_id}-${var.name}-bundles"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true
}

# Named by content, so that the functions are deployed again exactly when their code has changed.
resource "google_storage_bucket_object" "bundle" {
  bucket = google_storage_bucket.bundles.name
  name   = "${data.archive_file.bundle.output_sha256}.zip"
  source = data.archive_file.bundle.output_path
}
