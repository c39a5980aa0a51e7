//! Lanes.

use std::ptr;

use raddle::capi::*;

use super::abi::{Answer, Growing, call, create, query};
use super::{Chain, Device, Plan};

pub struct Lanes(*mut raddle_lanes);

/// A chain's arguments, which any thread may submit.
pub struct Request(pub raddle_chain_args);

// SAFETY: the ABI lets threads share lanes.
unsafe impl Sync for Lanes {}
// SAFETY: only the library follows the pointers.
unsafe impl Sync for Request {}

impl Lanes {
    pub fn new(chain: &Plan<Chain>, lane_count: u32, depth: u32) -> Answer<Self> {
        Self::described(chain, &raddle_lanes_desc { lane_count, depth, ..Growing::blank() })
    }

    pub fn described(chain: &Plan<Chain>, desc: *const raddle_lanes_desc) -> Answer<Self> {
        // SAFETY: the contract covers `desc`, and the chain is null or live.
        create(|lanes, error| unsafe { raddle_lanes_create(chain.raw(), desc, lanes, error) })
            .map(Self)
    }

    /// A null handle, for calls that must refuse one.
    pub fn null() -> Self {
        Self(ptr::null_mut())
    }

    pub fn info(&self) -> Answer<raddle_lanes_info> {
        // SAFETY: the handle is null or live.
        query(|info, error| unsafe { raddle_lanes_get_info(self.0, info, error) })
    }

    pub fn submit_to(&self, args: *const raddle_chain_args, ticket: *mut raddle_ticket) -> Answer {
        // SAFETY: the contract covers both pointers.
        call(|error| unsafe { raddle_lanes_submit(self.0, args, ticket, error) })
    }

    pub fn submit(&self, args: *const raddle_chain_args) -> Answer<raddle_ticket> {
        let mut ticket = 0;
        self.submit_to(args, &mut ticket).map(|()| ticket)
    }

    /// Behind the device's stream.
    pub fn submit_after(&self, args: &raddle_chain_args, device: &Device) -> Answer<raddle_ticket> {
        let (mut ticket, stream) = (0, device.stream);
        // SAFETY: the contract covers `args`, the stream is live, and the ticket is a local.
        call(|error| unsafe { raddle_lanes_submit_after(self.0, args, stream, &mut ticket, error) })
            .map(|()| ticket)
    }

    pub fn poll(&self, ticket: raddle_ticket) -> Answer<bool> {
        let mut finished = u32::MAX;
        // SAFETY: the answer's place is a local.
        call(|error| unsafe { raddle_lanes_poll(self.0, ticket, &mut finished, error) })?;
        assert!(finished <= 1, "finished is {finished}");
        Ok(finished == 1)
    }

    pub fn wait(&self, ticket: raddle_ticket) -> Answer {
        // SAFETY: the handle is null or live.
        call(|error| unsafe { raddle_lanes_wait(self.0, ticket, error) })
    }

    /// Makes the device's stream wait.
    pub fn stream_wait(&self, ticket: raddle_ticket, device: &Device) -> Answer {
        // SAFETY: the handle is null or live, and the stream is live.
        call(|error| unsafe { raddle_lanes_stream_wait(self.0, ticket, device.stream, error) })
    }

    pub fn stats(&self) -> Answer<raddle_lanes_stats> {
        // SAFETY: the handle is null or live.
        query(|stats, error| unsafe { raddle_lanes_get_stats(self.0, stats, error) })
    }

    pub fn reset_stats(&self) -> Answer {
        // SAFETY: the handle is null or live.
        call(|error| unsafe { raddle_lanes_reset_stats(self.0, error) })
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { raddle_lanes_destroy(self.0) }
    }
}
