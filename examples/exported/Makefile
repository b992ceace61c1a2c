# Runs an exported model on a bare Cortex-M4 and as WebAssembly. In a copy of this folder:
#
#   xarxa export MODEL --out model.c --precision int8 --data PATH
#   make run-cortex-m4    with samples.bin: the samples' floats, one after the other
#   make model.wasm       for index.html
WARNINGS = -std=c99 -Wall -Wextra -pedantic -Werror
FLASH_BYTES ?= 524288
RAM_BYTES ?= 131072

cortex-m4.elf: cortex_m4.c model.c cortex_m4.ld
	arm-none-eabi-gcc $(WARNINGS) -Os -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
	    -nostartfiles -ffunction-sections -fdata-sections -Wl,--gc-sections \
	    -Wl,--defsym=flash_bytes=$(FLASH_BYTES),--defsym=ram_bytes=$(RAM_BYTES) -T cortex_m4.ld \
	    cortex_m4.c model.c -lm -o $@

run-cortex-m4: cortex-m4.elf
	qemu-system-arm -machine mps2-an386 -display none -chardev stdio,id=console \
	    -semihosting-config enable=on,chardev=console -kernel $<

model.wasm: web.c model.c
	clang $(WARNINGS) -O2 --target=wasm32-wasi -msimd128 -nostartfiles -Wl,--no-entry,--strip-all \
	    web.c model.c -o $@

.PHONY: run-cortex-m4
