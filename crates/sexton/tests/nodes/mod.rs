//! Retiring and launching nodes: drains, providers and the scheduler, on a real control plane.

mod advice;
mod agents;
mod autoscaler;
mod aws;
mod capacity;
mod conformance;
mod controller;
mod cordons;
mod draining;
mod example;
mod extender;
mod factory;
mod imported;
mod input;
mod karpenter;
mod kills;
mod machines;
mod maintenance;
mod mixed;
mod moves;
mod notifications;
mod observer;
mod pool;
mod real_kubelet;
mod rebalancing;
mod reboots;

mod roll;
mod scheduler;
mod scores;
mod stopping;
mod webhook;
