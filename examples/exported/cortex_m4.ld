/* Linking fails if the program, with its stack, needs more than flash_bytes or ram_bytes. */
MEMORY {
    flash (rx) : ORIGIN = 0x00000000, LENGTH = flash_bytes
    ram (rw) : ORIGIN = 0x20000000, LENGTH = ram_bytes
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash

    /* The stack comes first, so that outgrowing it faults instead of spoiling the workspace. */
    .stack (NOLOAD) : { . += 768; stack_top = .; } > ram
    .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
    data_in_flash = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(.bss*) bss_end = .; } > ram
}
