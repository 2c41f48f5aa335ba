//! hipRTC, and the loading and launching of what it compiles.
//!
//! A launch does not say how many arguments it has, and a module does not say how long its image is. So an image here
//! is a [`Header`] and then the emulator's own image.

use crate::device::CARD;
use crate::export::export;
use rowfold_driver::{Driver, Function, KernelCall, Stream};
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// The kernel's pointer parameters.
    pointers: usize,
    /// The words in the struct of scalars that follows them, which is absent if there are none.
    scalars: usize,
    /// The length of the emulator's image.
    image_bytes: usize,
}

/// A `hiprtcProgram`. It is compiled as it is made, since the emulator takes no flags.
pub struct Program {
    header: Header,
    image: Vec<u8>,
}

/// A `hipFunction_t`.
pub struct LoadedKernel {
    header: Header,
    function: Function,
}

fn compile(name: &str, source: &str) -> Program {
    let image = CARD.compiler().compile(name, source).unwrap();
    let between = |text, start: &str, end| str::split_once(text, start)?.1.split(end).next();
    let parameters = between(source, &format!(" {name}("), ')').expect("the source defines the kernel");
    // CubeCL declares the scalars as in `struct info_st { uint64 scalars_u64[3]; };`.
    let scalars = between(source, "struct info_st {", '}').and_then(|fields| between(fields, "[", ']'));
    let header = Header {
        pointers: parameters.matches('*').count(),
        scalars: scalars.map_or(0, |len| len.parse().unwrap()),
        image_bytes: image.len(),
    };
    Program { header, image }
}

/// # Safety
/// The text is a C string.
unsafe fn text<'a>(text: *const c_char) -> &'a str {
    // SAFETY: passed on from the caller.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap()
}

export! {
    hiprtcVersion(major: *mut c_int, minor: *mut c_int) {
        major.write(0);
        // Rowfold caches images by the version, so that must change with the emulator's compiler.
        minor.write(BuildHasherDefault::<DefaultHasher>::new().hash_one(CARD.compiler().identity()) as c_int)
    }
    hiprtcCreateProgram(
        program: *mut *mut Program, source: *const c_char, name: *const c_char, _: c_int, _: usize, _: usize
    ) {
        program.write(Box::into_raw(Box::new(compile(text(name), text(source)))))
    }
    hiprtcCompileProgram(_: &Program, _: c_int, _: usize) {}
    hiprtcGetCodeSize(program: &Program, bytes: *mut usize) { bytes.write(size_of::<Header>() + program.image.len()) }
    hiprtcGetCode(program: &Program, to: *mut Header) {
        to.write_unaligned(program.header);
        to.add(1).cast::<u8>().copy_from(program.image.as_ptr(), program.image.len())
    }
    hiprtcDestroyProgram(program: *mut *mut Program) { drop(Box::from_raw(*program)) }
    // Rowfold binds these, and calls them only after a failure, which here ends the process.
    hiprtcGetProgramLogSize(_: &Program, bytes: *mut usize) { bytes.write(0) }
    hiprtcGetProgramLog(_: &Program, _: *mut u8) {}

    // Rowfold keeps each image for the rest of the process, as real HIP needs.
    hipModuleLoadData(module: *mut *const Header, image: *const Header) { module.write(image) }
    hipModuleGetFunction(kernel: *mut *const LoadedKernel, module: *const Header, name: *const c_char) {
        let header = *module;
        let image = std::slice::from_raw_parts(module.add(1).cast(), header.image_bytes);
        let function = CARD.load_image(text(name), image).unwrap();
        kernel.write(Box::leak(Box::new(LoadedKernel { header, function })))
    }
    hipModuleLaunchKernel(
        kernel: &LoadedKernel, blocks: c_uint, _: c_uint, _: c_uint, threads: c_uint, _: c_uint, _: c_uint,
        shared_bytes: c_uint, stream: usize, parameters: *const *const u64, _: usize
    ) {
        let Header { pointers, scalars, .. } = kernel.header;
        let call = KernelCall {
            function: kernel.function,
            blocks: blocks as usize,
            threads: threads as usize,
            shared_bytes: shared_bytes as usize,
            pointers: &Vec::from_iter((0..pointers).map(|position| **parameters.add(position))),
            scalars: if scalars == 0 { &[] } else { std::slice::from_raw_parts(*parameters.add(pointers), scalars) },
        };
        CARD.launch(Stream(stream), &[call]).unwrap()
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hiprtcGetErrorString(_: c_int) -> *const c_char {
    c"the mock has no errors".as_ptr()
}
