//! Retiring and launching nodes: drains, providers and the scheduler, on a real control plane.

mod advice;
mod capacity;
mod controller;
mod cordons;
mod example;
mod extender;
mod factory;
mod imported;
mod input;
mod karpenter;
mod machines;
mod mixed;
mod moves;
mod notifications;
mod pool;
mod real_kubelet;
mod roll;
mod scheduler;
mod stopping;
mod webhook;
