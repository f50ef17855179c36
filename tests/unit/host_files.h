/* A made-up host in the scratch folder, and the workloads that it runs. */
#pragma once
#include "labels/workload.h"

#define ID "3f1c0de5a7b94c2d8e6f00112233445566778899aabbccddeeff0123456789ab"
#define OTHER_ID "c0ffee00112233445566778899aabbccddeeff00112233445566778899aabbcc"
#define UID "5d2a9c1e-77b0-4f3e-9a11-0c6de4f8b2a7"
#define SLICE_UID "5d2a9c1e_77b0_4f3e_9a11_0c6de4f8b2a7"
#define STATIC_UID "9b1f4c7d20e8a35566c1d0aa47e2b803"
#define POD_CGROUP "/kubepods/burstable/pod" UID "/" ID

struct host {
	struct loop *loop;
	struct workloads *workloads;
	unsigned nr_changes;
};

void host_start(struct host *host);
void host_stop(struct host *host);
/* Backquotes in @text stand for double quotes. */
void host_write(const char *path, const char *text);
/* Opens a workload, and runs the loop until its files have been read. */
struct workload *host_read_workload(struct host *host, const char *cgroup_path);

/* The caller frees it. */
char *with_double_quotes(const char *text);
/* @want reads "a=1 b=2", and lists every label that does not start with __. */
void assert_public_labels(const struct label_list *labels, const char *want);
