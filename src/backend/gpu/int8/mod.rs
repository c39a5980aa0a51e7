//! INT8 layers, quantising and packing on the GPU.

use super::Gpu;
use crate::backend::device::{Executor, Loan};
use crate::error::{Error, Result};
use crate::ops::Operation;
use crate::ops::choice::Choice;
use crate::ops::int8::Linear;

pub struct LinearKernels;
pub struct QuantiseKernels;
pub struct PackKernel;

fn absent<T>() -> Result<T> {
    Err(Error::UnsupportedDevice("this build has no INT8 kernels".into()))
}
impl LinearKernels {
    pub fn load(_: &Gpu, _: &Linear) -> Result<Self> {
        absent()
    }
}
impl QuantiseKernels {
    pub fn load(_: &Gpu) -> Result<Self> {
        absent()
    }
}
impl PackKernel {
    pub fn load(_: &Gpu) -> Result<Self> {
        absent()
    }
}
macro_rules! absent { ($($kernels:ty),*) => {$(
impl<Op: Operation> Executor<Op> for $kernels {
    fn choose(&self, _: &Op, _: &Op::Args) -> Result<Choice> { absent() }
    unsafe fn run(&self, _: &Op, _: &Op::Args, _: Choice, _: Loan) -> Result<()> { absent() }
})*}}
absent!(LinearKernels, QuantiseKernels, PackKernel);
