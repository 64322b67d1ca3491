//! podfit as its users meet it: through the command and the public Rust API.

mod admission;
mod audit;
mod bad_input;
mod circles;
mod controllers;
mod dumps;
mod examples;
mod files;
mod fixes;
mod formats;
mod large_shrink;
mod limits;
mod manual;
mod objects;
mod output;
mod pages;
mod planning;
mod pressure;
mod properties;
mod releases;
mod saving;
mod simulation;
mod structure;
mod support;
mod tables;
mod typed;
