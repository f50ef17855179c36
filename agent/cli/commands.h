/* The subcommands. Each gets its own name as argv[0] and returns the exit status. */
#pragma once

int agent_main(int argc, char **argv);
int record_main(int argc, char **argv);
int query_main(int argc, char **argv);
int top_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int check_main(int argc, char **argv);
