# Runs the image's migrations, once for each new image.

variable "image" {
  type = string
}

job "migrate" {
  type = "batch"

  group "migrate" {
    restart {
      attempts = 0
    }

    reschedule {
      attempts = 0
    }

    task "migrate" {
      driver = "docker"

      config {
        image = var.image
        args  = ["migrate"]
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
