//! Parses a JSON file that is already in memory, keeps nothing, and prints the seconds: the floor under loading it.

use std::error::Error;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let bytes = std::fs::read(std::env::args().nth(1).ok_or("usage: bare-json FILE")?)?;
    let started = Instant::now();
    serde_json::from_slice::<serde::de::IgnoredAny>(&bytes)?;
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
