locals {
  # Google offers the password only when challenged, and a Lambda function URL renames that header.
  events_query = var.aws == null ? "" : "?auth_token=${urlencode(var.webhook_secret)}"
}

resource "google_monitoring_notification_channel" "this" {
  project      = var.project
  display_name = var.name
  type         = "webhook_basicauth"
  labels       = { url = "${trimsuffix(var.url, "/")}/api/events${local.events_query}", username = "diskwarden" }

  sensitive_labels {
    password = var.webhook_secret
  }
}

resource "google_monitoring_alert_policy" "disk_space" {
  project               = var.project
  display_name          = "${var.name}: a disk is nearly full"
  combiner              = "OR"
  notification_channels = [google_monitoring_notification_channel.this.name]

  conditions {
    display_name = "Used space"

    condition_threshold {
      filter          = "resource.type = \"gce_instance\" AND metric.type = \"agent.googleapis.com/disk/percent_used\" AND metric.labels.state = \"used\" AND metric.labels.device != monitoring.regex.full_match(\".*loop.*\")"
      comparison      = "COMPARISON_GT"
      threshold_value = var.used_percent
      duration        = "300s"

      # No reducer: it would drop the instance and the device from the alert.
      aggregations {
        alignment_period   = "60s"
        per_series_aligner = "ALIGN_MEAN"
      }
    }
  }
}
