K = dict(cgain=1.5, raw=0, more=((1,2),(1,2,4,8)), tex=2, mbases=3, iopen=(), taps=(1,2,4,8,16), morph=(1,-2,4,-8,12), taps2=(1,2,4), morph2=(1,-2,4),
 ptaps=(1,2,4), pmorph=(1,-2), sharp=32, staps=(1,2,4,8,16,24), mlabels=(0,2), smorph=(2,-4,6,-10,14), sopen=(1,3), msm=1, rings=(),
 samples=120000, pixels=8000, cand=32, rate=0.12, ridge=50.0,settled=5,doubt=0.5,itaps=(),istiff=4,sdiff=((0,4),(1,8)),sgain=0,soff=0,early=96,dtaps=((2,4),(8,16),(8,4)),geo=(),fsharp=0,fdiff=(),hier=1.0,maxstep=3.0,oof=0,abs2=9,rgain=16, budget=8e6, border=4.0, err=8.0, gamma=0.7, balance=0.5,
 gain=0.03, contrast=0.08, cross=0.02, clip=0.5, zoom=0.0, flip=1, smooth=(1,), psmooth=(1,2,4), pcopies=3, psamples=3000, ppixels=600, pcand=8, prate=0.3, pridge=1.0, ptables=32)
