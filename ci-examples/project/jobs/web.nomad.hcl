# A Docker service with a Consul check. Its image listens on port 8080 and answers /health.

variable "image" {
  type = string
}

variable "instances" {
  type    = number
  default = 2
}

variable "canaries" {
  type    = number
  default = 0
}

job "web" {
  group "web" {
    count = var.instances

    update {
      max_parallel     = 1
      canary           = var.canaries
      min_healthy_time = "10s"
      healthy_deadline = "3m"
    }

    network {
      port "http" {
        to = 8080
      }
    }

    service {
      name = "web"
      port = "http"

      check {
        type     = "http"
        path     = "/health"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "web" {
      driver         = "docker"
      shutdown_delay = "5s"

      config {
        image = var.image
        ports = ["http"]
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
