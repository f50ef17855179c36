/* The names of a workload's labels. Those that start with __ are for rules alone. */
#pragma once

#define LABEL_UNIT "unit"
#define LABEL_CONTAINER "container"
#define LABEL_IMAGE "image"
#define LABEL_IMAGE_TAG "image_tag"
#define LABEL_POD "pod"
#define LABEL_NAMESPACE "namespace"
#define LABEL_WORKLOAD "workload"
#define LABEL_WORKLOAD_KIND "workload_kind"

#define META_CGROUP_PATH "__meta_cgroup_path"
#define META_SYSTEMD_UNIT "__meta_systemd_unit"
#define META_CONTAINER_ID "__meta_container_id"
#define META_CONTAINER_NAME "__meta_container_name"
#define META_CONTAINER_IMAGE "__meta_container_image"
#define META_CONTAINER_RUNTIME "__meta_container_runtime"
#define META_CONTAINER_SANDBOX "__meta_container_sandbox"

/* Only pods have labels that start so, and most of them come from the API alone. */
#define POD_META_PREFIX "__meta_kubernetes_"
#define META_POD(name) POD_META_PREFIX "pod_" name
#define META_DOCKER(name) "__meta_docker_container_" name
/* The pod's annotation wick/profile: "true", "false" or absent. */
#define LABEL_POD_WISH META_POD("annotation_wick_profile")
#define LABEL_POD_SERVICE META_POD("annotation_wick_service_name")
#define LABEL_DOCKER_SERVICE META_DOCKER("label_wick_service_name")
