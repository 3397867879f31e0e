# libev's libraries.

EV_SO := libev.so.4

libraries: $(LIB)/$(EV_SO) $(LIB)/libev.so $(LIB)/libev.a $(LIB)/pkgconfig/libev.pc

# The functions of libev's own event.h. The archive has libevent's under these names, and libev's as
# libev_NAME; the link hands the names over.
$(OBJ)/ev-emulation.symbols: $(ARCHIVE)
	@$(NM) --defined-only --extern-only $< 2>/dev/null | sed -n 's/.* libev_\(event_\)/\1/p' | sort -u >$@
EV_ALIASES = $$(sed 's/.*/-Wl,-u,libev_&,--defsym=&=libev_&/' $(OBJ)/ev-emulation.symbols)

$(OBJ)/ev.symbols: $(OUT)/include $(OBJ)/ev-emulation.symbols
	@{ $(call declared,$</ev.h); cat $(OBJ)/ev-emulation.symbols; } >$@

$(LIB)/$(EV_SO): $(OBJ)/ev.map $(OBJ)/unwind.o
	@$(call link_shared,ev,$(EV_ALIASES))

$(LIB)/libev.a: $(OBJ)/ev.symbols $(OBJ)/unwind.o
	@$(call link_static,ev,$(EV_ALIASES))

$(LIB)/libev.so: | $(LIB)/$(EV_SO)
	@ln -sf $(EV_SO) $@

$(LIB)/pkgconfig/libev.pc: Makefile
	@$(call pkg_config,4.33,-lev)
