# Both papers' experiments, on any log. Copy this file and change it as you like:
#
#     make -f experiments.mk -j 2 LOGS='/var/log/apache2/access.log*'
#
# timeclust writes each file whole or not at all, so an interrupted or parallel make is safe.

TIMECLUST ?= timeclust
LOGS ?= $(wildcard sample_logs/access.log*)
OUT ?= experiments

# The first paper's NASA data had this shape, and these are its settings.
SHAPE ?= --top-users 456 --top-pages 70
SETTINGS ?= --init random --restarts 5
ALGORITHMS := page-tune-time,time-tune-page,binding
ALPHAS := 0.3,0.5,0.7
# The second paper clustered every six days.
WINDOW ?= 6d
WINDOW_K ?= 6

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all first-paper second-paper always

all: first-paper second-paper

first-paper: $(addprefix $(OUT)/,figures-3a-4a.tsv figures-3b-4b.tsv figure-5.png figure-6.png table-4.tsv \
	figure-7.png figure-8.png figure-9.tsv)

second-paper: $(addprefix $(OUT)/,table-1.tsv distances.tsv metaclusters.tsv outliers.tsv one-user.txt report.html)

# Rewritten only when a variable changes, so that other logs or settings remake what depends on them.
$(OUT)/variables: always
	@mkdir -p $(OUT)
	@echo '$(LOGS) $(SHAPE) $(SETTINGS) $(WINDOW) $(WINDOW_K)' > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# The first paper, on its synthetic model.

SIGMAS := $(foreach sigma,0.5 0.75 1 1.25 1.5,$(OUT)/sigma-$(sigma).npz)

$(OUT)/sigma-%.npz: | $(OUT)/variables
	$(TIMECLUST) synth paper -k 4 --sigma $* -o $@

$(OUT)/k-%.npz: | $(OUT)/variables
	$(TIMECLUST) synth paper -k $* -o $@

$(OUT)/figures-3a-4a.tsv: $(SIGMAS)
	$(TIMECLUST) sweep $^ $(patsubst %.npz,--labels %.labels.tsv,$^) --algorithm $(ALGORITHMS) -k 4 \
		--alpha $(ALPHAS) --plot $(@:.tsv=.png) -o $@

$(OUT)/figures-3b-4b.tsv: $(OUT)/k-4.npz $(OUT)/k-6.npz $(OUT)/k-8.npz
	$(TIMECLUST) sweep $^ $(patsubst %.npz,--labels %.labels.tsv,$^) --algorithm $(ALGORITHMS) \
		--alpha $(ALPHAS) --plot $(@:.tsv=.png) -o $@

$(OUT)/small.npz: | $(OUT)/variables
	$(TIMECLUST) synth paper --users 300 --pages 10 -k 4 -o $@

$(OUT)/small-binding.npz: $(OUT)/small.npz
	$(TIMECLUST) cluster $< --algorithm binding -k 4 -o $@

$(OUT)/figure-5.png: $(OUT)/small-binding.npz
	$(TIMECLUST) plot andrews $< -o $@

$(OUT)/figure-6.png: $(OUT)/small-binding.npz
	$(TIMECLUST) plot andrews-time $< -o $@

# The first paper, on the log.

$(OUT)/events.npz: $(wildcard $(LOGS)) $(OUT)/variables
	$(TIMECLUST) parse $(LOGS) -o $@

$(OUT)/table-4.tsv: $(OUT)/events.npz
	$(TIMECLUST) sweep $< $(SHAPE) $(SETTINGS) --frame 1d --algorithm $(ALGORITHMS) -k 4,8,12,16,20 \
		--alpha $(ALPHAS) --plot $(@:.tsv=.png) -o $@

$(OUT)/figure-9.tsv: $(OUT)/events.npz
	$(TIMECLUST) sweep $< $(SHAPE) --frame parts:1,parts:2,parts:3,parts:6,parts:30 \
		--algorithm binding -k 4,8,12 --plot $(@:.tsv=.png) -o $@

$(OUT)/days.npz: $(OUT)/events.npz
	$(TIMECLUST) summarize $< $(SHAPE) --frame 1d --window none -o $@

$(OUT)/page-tune-time.npz $(OUT)/time-tune-page.npz: $(OUT)/%.npz: $(OUT)/days.npz
	$(TIMECLUST) cluster $< $(SETTINGS) --algorithm $* -k 8 -o $@

$(OUT)/figure-7.png: $(OUT)/page-tune-time.npz
	$(TIMECLUST) plot move $< -o $@

$(OUT)/figure-8.png: $(OUT)/time-tune-page.npz
	$(TIMECLUST) plot move $< -o $@

# The second paper, which had 670 users.

$(OUT)/windows.npz: $(OUT)/events.npz
	$(TIMECLUST) summarize $< --top-users 670 --window $(WINDOW) -o $@

$(OUT)/states.npz: $(OUT)/windows.npz
	$(TIMECLUST) cluster $< --algorithm pages --window-algorithm pages --scale counts --states per-window \
		 --window-k $(WINDOW_K) -o $@

$(OUT)/paths.npz: $(OUT)/states.npz
	$(TIMECLUST) metacluster $< --distance edit --min-windows 1 -o $@

$(OUT)/table-1.tsv: $(OUT)/states.npz
	$(TIMECLUST) export windows $< -o $@

$(OUT)/distances.tsv $(OUT)/metaclusters.tsv $(OUT)/outliers.tsv $(OUT)/users.tsv: $(OUT)/%.tsv: $(OUT)/paths.npz
	$(TIMECLUST) export $* $< -o $@

# Its Figure 3.
$(OUT)/one-user.txt: $(OUT)/paths.npz $(OUT)/users.tsv
	$(TIMECLUST) report $< --user "$$(sed -n 2p $(OUT)/users.tsv | cut -f 1)" -o $@

$(OUT)/report.html: $(OUT)/paths.npz
	$(TIMECLUST) report $< -o $@
