//! The pipeline on in-memory frames.

mod bier_rules;
mod damaged_frames;
mod edge_rules;
mod exactly_once;
mod recorded_frames;
mod short_cut;
mod support;
