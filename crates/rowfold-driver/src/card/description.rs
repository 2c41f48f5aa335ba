//! What each vendor says of a card in its own way. Asking makes no context on the card.

use crate::hardware::{Hardware, Target};
use crate::interface::DeviceInfo;
use crate::libraries::text_of;
use crate::runtime::{Runtime, Status, output};
use crate::vendor::Vendor;
use std::ffi::c_int;

/// A vendor's numbers for the attributes of a device that both vendors have.
struct Attributes {
    processors: c_int,
    shared_per_block: c_int,
    shared_per_processor: c_int,
}

const CUDA: Attributes = Attributes { processors: 16, shared_per_block: 97, shared_per_processor: 81 };
const CUDA_HAS_POOLS: c_int = 115;
const CUDA_CAPABILITY_MAJOR: c_int = 75;
const CUDA_CAPABILITY_MINOR: c_int = 76;

/// HIP's numbers, and the layout below, are those of ROCm 6 and 7.
const HIP: Attributes = Attributes { processors: 63, shared_per_block: 74, shared_per_processor: 10002 };
const HIP_LANES: c_int = 87;

/// The size of `hipDeviceProp_tR0600`, and where its `gcnArchName` starts.
const HIP_PROPERTIES_BYTES: usize = 1472;
const HIP_ARCHITECTURE_OFFSET: usize = 1160;

/// The facts about one card.
pub struct Description {
    /// The runtime's handle for it.
    pub device: c_int,
    pub info: DeviceInfo,
    pub hardware: Hardware,
    /// An NVIDIA card's compute capability, as ten times the major number plus the minor.
    pub capability: Option<usize>,
    /// Whether it has stream-ordered pools that work. Those of ROCm 7.2 fail, or lose writes, on several Radeon cards.
    pub has_pools: bool,
}

impl Description {
    pub fn of(runtime: &'static Runtime, ordinal: usize) -> Status<Self> {
        let mut model = [0; 256];
        // SAFETY: each answer's place is writable, and the name's has the stated length.
        let (device, memory_bytes) = unsafe {
            let device = output(|device| runtime.device(device, ordinal as c_int))?;
            runtime.device_name(model.as_mut_ptr(), model.len() as c_int, device)?;
            (device, output(|bytes| runtime.device_memory(bytes, device))?)
        };
        let ask = |attribute| runtime.attribute_of(device, attribute);
        let mut capability = None;
        let (attributes, target, architecture) = match runtime.vendor() {
            Vendor::Nvidia => {
                let number = 10 * ask(CUDA_CAPABILITY_MAJOR)? + ask(CUDA_CAPABILITY_MINOR)?;
                capability = Some(number);
                (CUDA, Target::cuda(number), format!("sm_{number}"))
            }
            Vendor::Amd => (HIP, Target::hip(ask(HIP_LANES)?), hip_architecture(runtime, device)?),
        };
        let hardware = Hardware {
            target,
            processors: ask(attributes.processors)?,
            shared_per_block: ask(attributes.shared_per_block)?,
            shared_per_processor: ask(attributes.shared_per_processor)?,
        };
        let name = runtime.vendor().card(ordinal).to_string();
        let info = DeviceInfo { name, model: text_of(&model), architecture, memory_bytes };
        let has_pools = runtime.vendor() == Vendor::Nvidia && ask(CUDA_HAS_POOLS)? != 0;
        Ok(Self { device, info, hardware, capability, has_pools })
    }
}

fn hip_architecture(hip: &'static Runtime, device: c_int) -> Status<String> {
    let mut properties = [0u64; HIP_PROPERTIES_BYTES / size_of::<u64>()];
    // SAFETY: the buffer has the size and alignment of the properties.
    unsafe { hip.properties(properties.as_mut_ptr().cast(), device) }?;
    Ok(text_of(&bytemuck::cast_slice(&properties)[HIP_ARCHITECTURE_OFFSET..]))
}
