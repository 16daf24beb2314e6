variable "environment" {
  type        = string
  description = "Which overlay of the shop to run"
}

variable "project" {
  type = string
}

variable "api_access" {
  type = list(string)
}

variable "replicas" {
  type        = number
  description = "How many control-plane machines"
  default     = 1
}

variable "workers" {
  type    = number
  default = 1
}
