//! Seeded property tests: what must hold of every decision and every job, whatever they meet.

mod decisions;
mod jobs;
mod world;

const SEEDS: u64 = 1000;
