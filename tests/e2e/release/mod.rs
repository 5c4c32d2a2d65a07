//! Several jobs as one release: planning it, applying that plan and promoting it.

mod end_of_run;
mod failure;
mod order;
mod promote;
mod result_files;
mod saved_plans;
