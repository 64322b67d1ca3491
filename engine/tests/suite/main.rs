//! podfit as its users meet it: through the command and the public Rust API.

mod audit;
mod bad_input;
mod controllers;
mod examples;
mod files;
mod fixes;
mod limits;
mod manual;
mod objects;
mod output;
mod planning;
mod pressure;
mod properties;
mod saving;
mod simulation;
mod structure;
mod support;
